import { setTimeout as delay } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { call, createRig, isRunning, until } from '../faults/rig/rig.ts'
import { startBroker } from '../support/broker.ts'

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
