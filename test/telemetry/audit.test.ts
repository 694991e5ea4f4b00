import { execFileSync } from 'node:child_process'
import { renameSync, statSync } from 'node:fs'
import { createCoordinator } from 'toolfleet'
import { expect, test } from 'vitest'
import { onCleanup } from '../support/cleanup.ts'
import { spawnNode } from '../support/cli.ts'
import { callAndCancel, sampleProject, startFleet } from './fixture.ts'

const audit = { file: './audit.jsonl' }
const parse = (text) =>
  text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))

test('a call has a record before it runs and another before its result, with no arguments', async () => {
  const { fleet, project } = await startFleet({ audit })
  const read = () => parse(project.read('audit.jsonl'))
  const agent = fleet.createAgent({ id: 'ada' })

  const calling = fleet.call('outer', { text: 'private' }, { agent, callId: 'c1' })
  const identity = {
    v: 1,
    time: expect.any(String),
    coordinator: fleet.id,
    call: 1,
    callId: 'c1',
    tool: 'outer',
    agent: 'ada',
  }
  expect(read()).toEqual([{ ...identity, event: 'accepted' }])
  await calling

  expect(read()[1]).toMatchObject({ event: 'accepted', tool: 'echo', call: 2, parent: 1, agent: 'ada' })
  expect(read()[3]).toEqual({
    ...identity,
    event: 'ended',
    decision: 'allowed',
    pool: 'default',
    worker: expect.any(String),
    outcome: 'ok',
    mayHaveRun: true,
    durationMs: expect.any(Number),
    queuedMs: expect.any(Number),
    runMs: expect.any(Number),
  })
  await callAndCancel(fleet, 'spin')
  expect(read().at(-1)).toMatchObject({ outcome: 'cancelled', code: 'ABORTED', mayHaveRun: true })
  expect(statSync(project.path('audit.jsonl')).mode & 0o777).toBe(0o600)
})

test('denials and approvals say why and who, and closing loses nothing', async () => {
  const { fleet, project } = await startFleet({ audit }, { inline: true })
  const agent = fleet.createAgent({ secrets: { key: 'hunter2-key' } })
  fleet.ctx.on('tools/pre-execute', ({ name }) =>
    name === 'nap' ? { kind: 'ask' } : { kind: 'deny', reason: 'not hunter2-key' },
  )
  fleet.ctx.on('approval/request', () => ({ outcome: 'allowed-once', by: 'on-call' }))

  await fleet.call('echo', {}, { agent })
  void fleet.call('nap', {}, { agent })
  await fleet.close()

  expect(parse(project.read('audit.jsonl'))).toMatchObject([
    { event: 'accepted' },
    { event: 'ended', decision: 'denied', outcome: 'denied', reason: 'not [secret]', mayHaveRun: false },
    { event: 'accepted' },
    { event: 'approval', call: 2, tool: 'nap', outcome: 'allowed-once', by: 'on-call' },
    { event: 'ended', decision: 'approved', outcome: 'ok' },
  ])
})

test('a file that cannot be opened fails start-up', async () => {
  await expect(startFleet({ audit: { file: './missing/audit.jsonl' } })).rejects.toThrow(
    /cannot open audit.file \(ENOENT/,
  )
})

test('a torn last line spoils no other, and a reload follows a rotation', async () => {
  const project = sampleProject({ audit })
  project.write({ 'audit.jsonl': '{"v":1,"ti' })
  const fleet = await createCoordinator(project.config, { inline: true })
  onCleanup(() => fleet.close())

  await fleet.call('echo', {})
  renameSync(project.path('audit.jsonl'), project.path('audit.old'))
  await fleet.reload()
  await fleet.call('nap', {})

  expect(parse(project.read('audit.old').replace('{"v":1,"ti\n', ''))).toMatchObject([
    { tool: 'echo' },
    { tool: 'echo' },
  ])
  expect(parse(project.read('audit.jsonl'))).toMatchObject([{ tool: 'nap' }, { tool: 'nap' }])
})

test('while the file cannot grow, calls are refused; afterwards every line is whole', async () => {
  const project = sampleProject({ audit })
  project.write({
    'host.js': `
      import { createInterface } from 'node:readline'
      import { createCoordinator } from 'toolfleet'
      process.on('SIGXFSZ', () => {})
      const fleet = await createCoordinator('toolfleet.yaml', { inline: true })
      console.log('result: none yet')
      for await (const _ of createInterface(process.stdin)) console.log('result:', (await fleet.call('echo', {})).error?.message)
      await fleet.close()`,
  })
  const host = spawnNode(['host.js'], { cwd: project.directory })
  const limitFileSize = (bytes) => execFileSync('prlimit', [`--pid=${host.pid}`, `--fsize=${bytes}:`])
  const call = () => {
    host.child.stdin.write('\n')
    return host.waitForLine('result:')
  }
  await host.waitForLine('result:')

  limitFileSize(50)
  for (let attempt = 0; attempt < 3; attempt++)
    expect(await call()).toContain('refused: the audit log cannot be written (EFBIG)')
  limitFileSize('unlimited')
  expect(await call()).toBe('result: undefined')

  expect(parse(project.read('audit.jsonl'))).toMatchObject([
    { event: 'accepted', call: 1 },
    { event: 'ended', call: 1, code: 'POLICY_UNAVAILABLE', mayHaveRun: false },
    { event: 'refused', calls: 2 },
    { event: 'accepted', call: 2 },
    { event: 'ended', call: 2, outcome: 'ok' },
  ])
})
