import { readFileSync } from 'node:fs'
import { connect } from 'nats'
import { createCoordinator, startWorker } from 'toolfleet'
import { expect, test } from 'vitest'
import { TOKENS, tokenOf } from '../approvals/fixtures.ts'
import { startBroker } from '../support/broker.ts'
import { onCleanup } from '../support/cleanup.ts'
import { spawnCli } from '../support/cli.ts'
import { createProject } from '../support/project.ts'
import { coordinate, jobsProject, POLL } from './fixtures.ts'

async function serve(project) {
  const worker = await startWorker(project.config)
  onCleanup(() => worker.close())
  return worker
}

async function cluster(limits = {}, jetstream: boolean | string = true) {
  const broker = await startBroker({ jetstream })
  return { broker, project: jobsProject({ nats: broker.url, limits }) }
}

test('a job outlives its coordinator, and once finished, its worker', async () => {
  const { project } = await cluster()
  const worker = await serve(project)
  const first = await coordinate(project.config)
  const { jobId } = await first.value('start', { pieces: ['before\n'] })
  const unread = await first.value('start', { pieces: ['0123456789'], repeat: 5000 })
  const cut = await first.value('start')
  expect(await first.readUntil(jobId, /\n$/)).toBe('before\n')
  await first.fleet.close()

  const [second, third] = await Promise.all([coordinate(project.config), coordinate(project.config)])
  expect(await second.value('job_output', { job_id: jobId })).toMatchObject({ text: '', job: { status: 'running' } })
  for (const { jobId: id } of [{ jobId }, unread]) await second.value('job_kill', { job_id: id, reason: 'enough' })
  expect((await third.ended(jobId)).job).toMatchObject({ status: 'killed', detail: 'enough' })

  await worker.close()
  const reads = await Promise.all([second, third].map(({ ended }) => ended(unread.jobId)))
  expect(reads.map(({ text }) => text).toSorted()).toEqual(['', '0123456789'.repeat(5000)])
  expect((await third.ended(cut.jobId)).job).toMatchObject({ status: 'failed', detail: 'its worker shut down' })
})

test("a job survives a killed coordinator, on a worker that may write only its own pool's jobs", async () => {
  const config = `authorization { users: [
    { user: fleet, password: secret }
    { user: worker, password: secret, permissions: {
      publish: ["toolfleet.back.default.*", "toolfleet.jobs.state.record.default.*", "toolfleet.jobs.output.*.default.*"]
      subscribe: ["toolfleet.work.default.*", "toolfleet.ops.>", "toolfleet.job-inbox.default.>"]
    } }
  ] }`
  const { url: servers } = await startBroker({ jetstream: true, config })
  const as = (user) => jobsProject({ nats: { servers, user, password: 'secret' }, http: { tokens: TOKENS } })
  await serve(as('worker'))
  const project = as('fleet')
  const server = spawnCli(['serve', '--port', '0', '-c', project.config])
  const url = /http:\S+/.exec(await server.waitForLine('Serving'))[0]
  const response = await fetch(`${url}/v1/tools/start`, {
    method: 'POST',
    headers: { authorization: `Bearer ${tokenOf('ann')}`, 'content-type': 'application/json' },
    body: JSON.stringify({ pieces: ['still ', 'here'] }),
  })
  const { jobId } = ((await response.json()) as any).value
  await server.stop('SIGKILL')

  const { value, readUntil, ended } = await coordinate(project.config, { id: 'http:ann' })
  expect(await readUntil(jobId, /here$/)).toBe('still here')
  expect((await value('job_kill', { job_id: jobId })).outcome).toBe('cancellation-requested')
  expect((await ended(jobId)).job.status).toBe('killed')
})

test('a job fails when its whole worker dies, even if no coordinator was there to see it', async () => {
  const { project } = await cluster({ workerLostMs: 1500 })
  const worker = spawnCli(['worker', '-c', project.config])
  const first = await coordinate(project.config)
  const { jobId, pid } = await first.value('start', { pieces: ['last words'] })
  await first.fleet.ctx.jobs.wait(jobId, 300, first.agent)
  await first.fleet.close()
  process.kill(pid, 'SIGSTOP')
  worker.child.kill('SIGKILL')
  process.kill(pid, 'SIGKILL')

  // Each is as short-lived as a command, and so never itself sees a whole silence.
  async function statusAtStart() {
    const fleet = await createCoordinator({ nats: JSON.parse(project.read('toolfleet.yaml')).nats, jobs: true })
    const { status } = fleet.ctx.jobs.get(jobId, { id: 'ann' })
    await fleet.close()
    return status
  }
  await expect.poll(statusAtStart, POLL).toBe('failed')
  const { ended } = await coordinate(project.config)
  expect(await ended(jobId)).toMatchObject({ text: 'last words', job: { detail: expect.stringContaining('unknown') } })
})

test('a job that was given up for lost stays failed, and is stopped when its worker returns', async () => {
  const { project } = await cluster({ workerLostMs: 1500 })
  await serve(project)
  const { value, ended, readUntil } = await coordinate(project.config)
  const { jobId, pid } = await value('start', { kind: 'child' })
  const child = await readUntil(jobId, /\d$/)
  process.kill(pid, 'SIGSTOP')
  const lost = await ended(jobId).finally(() => process.kill(pid, 'SIGCONT'))
  expect(lost.job.status).toBe('failed')
  await expect.poll(() => isAlive(Number(child)), POLL).toBe(false)
  expect((await ended(jobId)).job).toEqual(lost.job)
})

function isAlive(pid) {
  try {
    return process.kill(pid, 0)
  } catch {
    return false
  }
}

test('a job that ends while the broker is down is stored when it is back', async () => {
  const store = createProject().directory
  const { broker, project } = await cluster({}, store)
  await serve(project)
  const { fleet, agent, value, ended } = await coordinate(project.config)
  const pieces = Array.from({ length: 20 }, (_, index) => `${index},`)
  const { jobId } = await value('start', { pieces })
  await broker.stop()
  project.write({ finish: '' })
  const waiting = fleet.ctx.jobs.wait(jobId, 20_000, agent)
  await startBroker({ port: broker.port, jetstream: store })
  expect((await waiting).status).toBe('completed')
  expect((await ended(jobId)).text).toBe(pieces.join(''))
})

test('a stored job of version 1 opens, and one of an unknown version is passed over', async () => {
  const { url } = await startBroker({ jetstream: true })
  const { value } = await coordinate({ nats: url, jobs: true })
  const connection = await connect({ servers: url })
  onCleanup(() => connection.close())
  const stored = JSON.parse(readFileSync(new URL('stored-v1.json', import.meta.url), 'utf8'))
  const record = stored['state.record.default.0123456789ab']
  record.finishedAt = Date.now()
  stored['state.record.default.ffff'] = { ...record, id: 'bash-ffff', v: 2 }
  for (const [key, document] of Object.entries(stored))
    await connection.request(`toolfleet.jobs.${key}`, JSON.stringify(document))

  expect(await value('job_list')).toMatchObject([{ id: record.id, label: 'npm test', status: 'completed' }])
  expect((await value('job_output', { job_id: record.id })).text).toBe('all passed\n')
})

test("an embedded pool's job is stored in the broker too, where another coordinator can kill it", async () => {
  const { url: nats } = await startBroker({ jetstream: true })
  const host = await coordinate(jobsProject({ nats, pool: { embedded: true } }).config)
  const other = await coordinate({ nats, jobs: true }, { secrets: { key: 'hunter2' } })
  const { jobId } = await host.value('start')
  await other.value('job_kill', { job_id: jobId, reason: 'hunter2 is wrong' })
  expect((await host.ended(jobId)).job).toMatchObject({ status: 'killed', detail: '[secret] is wrong' })
})

test('a broker without JetStream is named as the cause', async () => {
  const { url } = await startBroker()
  await expect(createCoordinator({ nats: url, jobs: true })).rejects.toThrow('start it with "nats-server -js"')
})

test('a job that its coordinator cannot confirm is stopped, and the call says so', async () => {
  const { broker, project } = await cluster()
  await serve(project)
  const { call } = await coordinate(jobsProject({ nats: broker.url, jobs: false }).config)
  expect((await call('start')).error.message).toBe(
    'the background job was started, but is being stopped: this coordinator does not serve "jobs" requests',
  )
})
