import { setTimeout as delay } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { call, createRig, isRunning, until } from '../faults/rig/rig.ts'
import { startBroker } from '../support/broker.ts'
import { plugin, startFleet } from '../support/fleet.ts'

const FILE_FUNCTIONS = `import { existsSync, writeFileSync } from 'node:fs'`

test.each(['embedded', 'on a worker'])('a reload lets a call that is running %s go on past drainMs', async (where) => {
  const nats = where === 'embedded' ? undefined : (await startBroker()).url
  const rig = createRig({ nats, limits: { drainMs: 0, graceMs: 50 } })
  const worker = nats ? await rig.worker() : undefined
  const fleet = await rig.coordinator()
  const running = call(fleet, 'run', { id: 'long', steps: ['gate'] })
  const { pid } = await rig.seen('start', 'long')
  await (worker ?? fleet).reload()
  await delay(300)
  rig.open('long')
  expect(await running).toBe('long')
  await until(() => !isRunning(pid))
})

test('closing a worker still ends a call that a reload had left running', async () => {
  const rig = createRig({ nats: (await startBroker()).url })
  const [fleet, worker] = await Promise.all([rig.coordinator(), rig.worker()])
  const running = call(fleet, 'run', { id: 'long', steps: ['gate'] })
  const { pid } = await rig.seen('start', 'long')
  await worker.reload()
  await worker.close()
  expect([await running, isRunning(pid)]).toEqual(['WORKER_LOST', false])
})

test('a worker runs no call on the code of a reload that fails in another pool', async () => {
  const pools = { good: { plugins: ['./good.ts'] }, bad: { plugins: ['./bad.ts'] } }
  const files = { 'good.ts': plugin(`tool('version', async () => 'old')`), 'bad.ts': plugin('') }
  const { fleet, worker, project } = await startFleet(files, { way: 'over NATS', config: { pools } })
  project.write({
    'good.ts': plugin(`tool('version', async () => 'new'); writeFileSync('loaded', '')`, FILE_FUNCTIONS),
    'bad.ts': plugin(
      `const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms))
      while (!existsSync('loaded')) await pause(10)
      await pause(700)
      throw new Error('too late')`,
      FILE_FUNCTIONS,
    ),
  })
  let failure
  void worker.reload().catch((error) => (failure = error))
  const versions = new Set()
  while (!failure) versions.add(await call(fleet, 'version', {}))
  expect([failure.message, ...versions]).toEqual([expect.stringContaining('too late'), 'old'])
})

test('a worker watches the files that a failed reload added, until one succeeds', async () => {
  const { worker, project } = await startFleet({ 'tools.ts': plugin('') }, { way: 'over NATS' })
  project.write({ 'tools.ts': plugin('', `import './added.ts'`), 'added.ts': `throw new Error('unfinished')` })
  await expect(worker.reload()).rejects.toThrow('unfinished')
  expect(worker.sourceFiles()).toContain(project.path('added.ts'))
  project.write({ 'tools.ts': plugin('') })
  await worker.reload()
  expect(worker.sourceFiles()).not.toContain(project.path('added.ts'))
})
