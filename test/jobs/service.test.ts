import { startWorker } from 'toolfleet'
import { describe, expect, test } from 'vitest'
import { startHttp, TOKENS, toolCall } from '../doors/fixture.ts'
import { connectMcp } from '../doors/mcp-clients.ts'
import { startBroker } from '../support/broker.ts'
import { onCleanup } from '../support/cleanup.ts'
import { gate } from '../support/fleet.ts'
import { coordinate, jobsProject, POLL } from './fixtures.ts'

async function start(way, config = {}) {
  const nats = way === 'over NATS' ? (await startBroker({ jetstream: true })).url : undefined
  const project = jobsProject({ nats, ...config })
  const worker = nats && (await startWorker(project.config))
  onCleanup(() => worker?.close())
  return { project, ...(await coordinate(project.config)) }
}

describe.each(['embedded', 'over NATS'])('%s', (way) => {
  test('on a thread, only wait gives a promise', async () => {
    const { value } = await start(way)
    expect(await value('supervise')).toEqual([
      'running',
      true,
      '',
      'requested',
      'job ID belongs to another session',
      'enough',
    ])
  })

  test('calls that overlap cannot leave an owner more than ten live jobs', async () => {
    const { fleet, agent, project, value } = await start(way, { tools: { start_later: { threading: 'shared' } } })
    const ready = Array.from({ length: 14 }, () => gate())
    const calls = ready.map(({ open }) => fleet.call('start_later', {}, { agent, onProgress: () => open() }))
    await Promise.all(ready.map(({ opened }) => opened))
    project.write({ go: '' })
    const results = await Promise.all(calls)
    const refusal = expect.stringContaining('background job limit reached for this owner (limit: 10)')
    expect(results.flatMap(({ error }) => error?.message ?? [])).toEqual(Array(4).fill(refusal))
    const running = async () =>
      (await value('job_list'))
        .filter((job) => !job.finishedAt)
        .map((job) => job.id)
        .toSorted()
    await expect.poll(running, POLL).toEqual(results.flatMap((result) => result.value ?? []).toSorted())
  })

  test("a model is told once, after its next turn, of a job's end that it has not seen", async () => {
    const { fleet, agent, value, ended } = await start(way)
    const done = []
    agent.ctx.jobs.onJobDone(({ id }) => done.push(id))
    await ended((await value('start', { kind: 'final' })).jobId)
    await value('job_kill', { job_id: (await value('start')).jobId })
    const { jobId } = await value('start', { kind: 'rejects' })
    await expect.poll(() => done.length, POLL).toBe(3)

    expect(await fleet.callAll([], { agent: fleet.createAgent() })).toEqual([])
    const content = `background job ${jobId} (rejects: a label) finished [status: failed, Error: no luck]. Read its output with job_output.`
    expect((await fleet.callAll([toolCall('1', 'where')], { agent })).slice(1)).toEqual([{ role: 'user', content }])
    expect(await fleet.callAll([], { agent })).toEqual([])
  })
})

test('an MCP client is told with its next result', async () => {
  const project = jobsProject({ http: { tokens: [{ token: TOKENS.open }] } })
  const server = await startHttp(project)
  const { call } = await connectMcp('v1 client, 2025', { url: server.url, token: TOKENS.open })
  const done = new Promise((resolve) => server.fleet.ctx.jobs.onJobDone(resolve))
  await call('start')
  project.write({ finish: '' })
  await done
  expect((await call('where')).content[1].text).toContain('finished [status: completed, all said]')
})

test('in a coordinator, read is synchronous and shares its place with job_output; on NATS it says to await it', async () => {
  const { fleet, agent, project, value, ended } = await start('embedded')
  const { jobId } = await value('start', { pieces: ['one'] })
  await expect.poll(() => (fleet.ctx.jobs.read(jobId, agent) as any).text, POLL).toBe('one')
  project.write({ finish: '' })
  expect((await ended(jobId)).text).toBe('')

  const remote = await start('over NATS')
  const id = (await remote.value('start', { kind: 'final' })).jobId
  await remote.ended(id)
  const reading: any = remote.fleet.ctx.jobs.read(id, remote.agent)
  expect(() => reading.text).toThrow('await it')
  expect((await reading).text).toBe('the answer')
})

test('only the newest 10,000 finished jobs are kept', async () => {
  const { fleet, agent } = await start('embedded', { pools: {} })
  const run = () => ({ cancel() {}, done: Promise.resolve({ status: 'completed' as const }) })
  const ids = []
  while (ids.length < 10_005) {
    for (let count = 0; count < 5; count++)
      ids.push(fleet.ctx.jobs.start({ kind: 'quick', label: 'x', owner: agent, run }))
    await fleet.ctx.jobs.wait(ids.at(-1), 20_000, agent)
  }
  await expect.poll(() => fleet.ctx.jobs.list(agent).length, POLL).toBe(10_000)
  expect(() => fleet.ctx.jobs.get(ids[4], agent)).toThrow('unknown job')
  expect(fleet.ctx.jobs.get(ids[5], agent).status).toBe('completed')
})
