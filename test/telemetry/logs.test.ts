import { beforeAll, beforeEach, expect, test } from 'vitest'
import { runCli } from '../support/cli.ts'
import { callAndCancel, sampleProject, startFleet } from './fixture.ts'

let fleet
let records

beforeAll(async () => {
  ;({ fleet } = await startFleet({ tools: { talk: { threading: 'shared' } } }))
  fleet.ctx.on('fleet/log', (record) => records.push(record))
})
beforeEach(() => {
  records = []
})

const droppedIn = (list) =>
  list.reduce((total, { message }) => total + Number(/^(\d+) log lines? w/.exec(message)?.[1] ?? 0), 0)

test('what a tool writes is tied to its call, even on a shared thread, and comes before its result', async () => {
  await Promise.all(['a', 'b'].map((callId) => fleet.call('talk', { text: callId }, { callId })))

  for (const callId of ['a', 'b']) {
    expect(
      records.filter((record) => record.callId === callId).map(({ level, message }) => `${level} ${message}`),
    ).toEqual([
      `info hello ${callId}`,
      'debug detail',
      'error trouble',
      'info raw out',
      'warn raw err',
      'warn from the logger',
    ])
  }
  expect(records[0]).toMatchObject({ tool: 'talk', worker: expect.any(String), time: expect.any(Number) })
})

test("an agent's secrets are removed, even one that printing breaks into lines", async () => {
  const pem = `-----BEGIN KEY-----\n${'A1b2'.repeat(16)}\n${'C3d4'.repeat(16)}\n`
  const agent = fleet.createAgent({ id: 'ada', secrets: { key: 'hunter2-key', pem } })
  await fleet.call('talk', { text: 'hunter2-key' }, { agent })

  expect(records[0]).toMatchObject({ message: 'hello [secret]', agent: 'ada' })
  expect(records.at(-1).message).toContain('pem:')
  expect(JSON.stringify(records)).not.toMatch(/hunter2|A1b2|C3d4/)
})

test('what a tool wrote survives its being killed', async () => {
  expect((await callAndCancel(fleet, 'spin')).error.info.code).toBe('ABORTED')
  expect(records.map(({ message }) => message)).toEqual(['about to spin'])
})

test('every line of a flood is either delivered or counted', async () => {
  await fleet.call('chatter', { text: '20000' })

  const delivered = records.filter(({ message }) => message.startsWith('line ')).length
  expect(delivered).toBeLessThan(10_000)
  expect(delivered + droppedIn(records)).toBe(20_000)
})

test('a tool that logs in an endless loop can be cancelled, and its dropped lines are counted after the kill', async () => {
  expect((await callAndCancel(fleet, 'flood')).error.info.code).toBe('ABORTED')
  expect(droppedIn(records) + records.length).toBeGreaterThanOrEqual(20_000)
  expect(records.length).toBeLessThan(10_000)
})

test('the command prints each line once, as JSON on stderr', async () => {
  const { stdout, stderr } = await runCli(['call', 'talk', '{"text":"\\u001b[2J"}'], { cwd: sampleProject().directory })

  expect(stdout).toBe('null\n')
  const lines = stderr
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
  expect(lines.map(({ msg }) => msg)).toEqual([
    'hello \x1b[2J',
    'trouble',
    'raw out',
    'raw err',
    'from the logger',
    '{}',
  ])
  expect(lines[0]).toMatchObject({ level: 'info', tool: 'talk', pool: 'default', callId: expect.any(String) })
})
