import { readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { createProject } from '../support/project.ts'
import { coordinate, jobsProject, POLL } from './fixtures.ts'

function isRunning(pid) {
  try {
    return !readFileSync(`/proc/${pid}/stat`, 'utf8').includes(') Z ')
  } catch {
    return false
  }
}

const textOf = (result) => result.content[0].text

test('a job gives each piece of its output once, and then its end', async () => {
  const project = jobsProject()
  const { fleet, agent, call, value, readUntil, ended } = await coordinate(project.config)
  const done = new Promise((resolve) => agent.ctx.jobs.onJobDone((...heard) => resolve(heard)))
  expect(textOf(await call('job_list'))).toBe('(no background jobs)')

  const { jobId } = await value('start', { pieces: ['one\n', 'two \ud83d', '\ude00\n'] })
  expect(fleet.ctx.jobs.get(jobId, agent)).toMatchObject({ status: 'running', ownerSession: 'ann', reported: false })
  expect(textOf(await call('job_list'))).toBe(`${jobId} [prints] running — a label`)
  expect(await readUntil(jobId, /😀\n$/)).toBe('one\ntwo 😀\n')
  expect(textOf(await call('job_output', { job_id: jobId, wait: true, timeout_ms: 1 }))).toBe(
    '(no new output)\n[status: running]',
  )

  project.write({ finish: '' })
  expect((await ended(jobId)).job).toMatchObject({ status: 'completed', detail: 'all said' })
  expect(await done).toEqual([expect.objectContaining({ id: jobId, status: 'completed' }), agent])
  expect(textOf(await call('job_kill', { job_id: jobId }))).toBe(
    `job ${jobId} had already finished [status: completed, all said]`,
  )

  const final = (await value('start', { kind: 'final' })).jobId
  expect((await ended(final)).text).toBe('the answer')
  expect(await value('peek', { id: final })).toMatchObject([{ status: 'completed' }, { text: 'the answer' }])
  const rejects = (await value('start', { kind: 'rejects' })).jobId
  expect((await ended(rejects)).job).toMatchObject({ status: 'failed', detail: 'Error: no luck' })
})

test('an agent reaches its own jobs and the ownerless, and its disposal ends only its own', async () => {
  const { fleet, agent, value } = await coordinate(jobsProject().config)
  const own = (await value('start')).jobId
  const open = ((await fleet.call('start', {})).value as any).jobId
  const child = fleet.createAgent({ parent: agent })

  expect((await fleet.call('job_list', {}, { agent: child })).value).toMatchObject([{ id: open }])
  for (const [name, id, message] of [
    ['job_output', own, `job ${own} belongs to another session`],
    ['job_kill', own, `job ${own} belongs to another session`],
    ['job_output', 'bash-1', 'unknown job bash-1'],
    ['job_kill', '', 'invalid job_id: expected a non-empty string, got ""'],
  ]) {
    expect((await fleet.call(name, { job_id: id }, { agent: child })).error.message).toBe(message)
  }

  const done = new Promise((resolve) => fleet.ctx.jobs.onJobDone(resolve))
  await agent.dispose()
  expect(await done).toMatchObject({ id: own, status: 'killed', detail: 'owner disposed' })
  expect(fleet.ctx.jobs.list({ id: 'ann' })).toMatchObject([{ id: open, status: 'running' }])
})

test('output is bounded, and holds no secret even when one is printed in pieces', async () => {
  const project = jobsProject()
  project.write({ finish: '' })
  const { fleet, agent, call, value, ended } = await coordinate(project.config, { secrets: { key: 'hunter2-key' } })

  const leaky = (await value('start', { label: 'use hunter2-key', pieces: ['a hun', 'ter2', '-key b hunt'] })).jobId
  expect(await ended(leaky)).toMatchObject({ text: 'a [secret] b hunt', job: { label: 'use [secret]' } })

  const flood = (await value('start', { pieces: ['abc', 'é'], repeat: 700_000 })).jobId
  const { text } = await ended(flood)
  const kept = `${'abc'.repeat(700_000)}${'é'.repeat(700_000)}`.slice(-(2 ** 20))
  expect(text === `[${2_800_000 - 2 ** 20} earlier characters of output were dropped]\n${kept}`).toBe(true)

  const limited = (await value('start', { pieces: ['é'], repeat: 100, outputLimitBytes: 60 })).jobId
  await fleet.ctx.jobs.wait(limited, 20_000, agent)
  expect(textOf(await call('job_output', { job_id: limited }))).toBe(
    'ééééé\n[output truncated]\n[status: completed, all said]',
  )
})

test('a start is refused before anything runs: bad input, the limit of an owner, or jobs being off', async () => {
  const { fleet, agent, call, value } = await coordinate(jobsProject().config)
  expect((await call('start', { label: '' })).error.message).toBe('invalid job label: expected a non-empty string')
  expect((await call('start', { outputLimitBytes: 0 })).error.message).toContain('positive safe integer, got 0')
  const run = () => {
    const { promise: done, resolve } = (Promise as any).withResolvers()
    return { done, cancel: () => resolve({ status: 'killed' }) }
  }
  const ids = Array.from({ length: 10 }, () => fleet.ctx.jobs.start({ kind: 'local', label: 'x', owner: agent, run }))
  expect((await call('start')).error.message).toContain('background job limit reached for this owner (limit: 10)')
  expect(fleet.ctx.jobs.kill(ids[0], agent)).toBe('requested')
  expect(await fleet.ctx.jobs.wait(ids[0], 20_000, agent)).toMatchObject({ status: 'killed', reported: true })
  await value('start')

  const off = await coordinate(jobsProject({ jobs: false }).config)
  expect((await off.call('start')).error.message).toContain('set "jobs: true"')
  expect((await off.call('job_list')).error.info.code).toBe('UNKNOWN_TOOL')
})

describe('a job on a thread', () => {
  test('has the thread to itself, and is killed if it ignores cancel', async () => {
    const { call, value, ended } = await coordinate(jobsProject({ pool: { maxThreads: 1 } }).config)
    for (const kind of ['deaf', 'spins']) {
      const [started, ...behind] = await Promise.all([value('start', { kind }), value('where'), value('where')])
      expect(behind.map(({ thread }) => thread)).not.toContain(started.thread)
      expect((await call('job_kill', { job_id: started.jobId })).value).toMatchObject({
        outcome: 'cancellation-requested',
        job: { status: 'stopping' },
      })
      expect((await ended(started.jobId)).job).toMatchObject({
        status: 'killed',
        detail: 'it ignored cancel, so its thread was terminated',
      })
    }
  })

  test("shares its agent's thread, and neither a cancelled call nor its own kill harms the other", async () => {
    const { fleet, agent, value, ended, readUntil } = await coordinate(
      jobsProject({ pool: { affinity: 'agent' } }).config,
    )
    await value('where')
    const controller = new AbortController()
    const [{ jobId, thread }, cancelled] = await Promise.all([
      value('start', { kind: 'child' }),
      fleet.call('hang', {}, { agent, signal: controller.signal, onProgress: () => controller.abort() }),
    ])
    expect(cancelled.error.info.code).toBe('ABORTED')
    const pid = await readUntil(jobId, /\d$/)
    expect(isRunning(pid)).toBe(true)

    await value('job_kill', { job_id: jobId })
    expect((await ended(jobId)).job).toMatchObject({ status: 'killed', detail: 'child gone' })
    expect(isRunning(pid)).toBe(false)
    expect((await value('where')).thread).toBe(thread)
  })

  test('is refused once its pool process is full, which still takes calls', async () => {
    const { fleet, agent, value } = await coordinate(jobsProject({ pool: { maxThreads: 1 } }).config)
    const fill = async () => (await fleet.call('fill', {}, { agent: fleet.createAgent() })).value
    expect(await value('fill')).toEqual({ started: 10, message: expect.stringContaining('(limit: 10)') })
    expect(await fill()).toEqual({ started: 9, message: expect.stringContaining('maxThreads') })
    await agent.dispose()
    expect(await fill()).toMatchObject({ started: 10 })
  })

  test('fails when it leaves an error uncaught, or its pool process dies', async () => {
    const { value, ended } = await coordinate(jobsProject().config)
    const stray = await value('start', { kind: 'throws' })
    expect((await ended(stray.jobId)).job).toMatchObject({ status: 'failed', detail: expect.stringContaining('stray') })
    const { jobId, pid } = await value('start')
    process.kill(pid, 'SIGKILL')
    expect((await ended(jobId)).job).toMatchObject({
      status: 'failed',
      detail: 'its pool process was killed by SIGKILL',
    })
  })

  test('runs on through a reload, and its old process then goes', async () => {
    const project = jobsProject({ limits: { drainMs: 0 } })
    const { fleet, value, ended } = await coordinate(project.config)
    const { jobId, pid } = await value('start')
    await fleet.reload()
    await expect.poll(async () => (await value('where')).pid, POLL).not.toBe(pid)
    expect((await value('job_output', { job_id: jobId, wait: true, timeout_ms: 300 })).job.status).toBe('running')
    project.write({ finish: '' })
    expect((await ended(jobId)).job.status).toBe('completed')
    await expect.poll(() => isRunning(pid), POLL).toBe(false)
  })
})

test("DSH's bash runs in the background unchanged, and ends with the coordinator", async () => {
  const plugins = ['subprocess-local', 'shell-env', 'bash-local', 'tool-bash'].map((name) => `@deepseek-ai/dsh-${name}`)
  const project = createProject({ 'toolfleet.yaml': { jobs: true, pools: { shell: { plugins, affinity: 'agent' } } } })
  const { fleet, value, ended, readUntil } = await coordinate(project.config)
  const background = (command) => value('bash', { command, description: 'Run it', run_in_background: true })

  const short = await background('echo hello; exit 3')
  expect(short).toEqual({ kind: 'background', jobId: expect.stringMatching(/^bash-/) })
  expect(await ended(short.jobId)).toMatchObject({
    text: 'hello\n',
    job: { status: 'completed', detail: 'exit code: 3' },
  })

  const [stubborn, other] = [
    await background('trap "" TERM; echo $$; sleep 600'),
    await background('echo $$; sleep 600'),
  ]
  const pids = [await readUntil(stubborn.jobId, /\n$/), await readUntil(other.jobId, /\n$/)].map(Number)
  expect(await value('bash', { command: 'echo meanwhile', description: 'Echo' })).toMatchObject({ exitCode: 0 })
  await value('job_kill', { job_id: stubborn.jobId })
  expect((await ended(stubborn.jobId)).job).toMatchObject({ status: 'killed', detail: 'signal: SIGKILL' })
  expect(pids.map(isRunning)).toEqual([false, true])
  await fleet.close()
  expect(isRunning(pids[1])).toBe(false)
})
