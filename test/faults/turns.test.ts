import { describe, expect, test } from 'vitest'
import { plugin, startFleet } from '../support/fleet.ts'
import { call, createRig, numbered } from './rig/rig.ts'

describe('shared and dedicated calls', () => {
  test('a shared call runs while dedicated ones hold every thread', async () => {
    const rig = createRig({ pool: { maxThreads: 2 }, limits: { queueTimeoutMs: 10_000 } })
    const fleet = await rig.coordinator()
    const ids = numbered('long', 3)
    const long = ids.map((id) => call(fleet, 'run', { id, steps: ['gate'], gate: 'all' }))
    await rig.seen('start', 'long1')
    expect(await call(fleet, 'run_shared', { id: 'shared' })).toBe('shared')
    rig.open('all')
    expect(await Promise.all(long)).toEqual(ids)
    expect(rig.peak('long')).toBe(2)
  })

  test('maxThreads dedicated calls run beside a shared thread that is never idle', async () => {
    const rig = createRig({ pool: { maxThreads: 1 }, limits: { queueTimeoutMs: 10_000 } })
    const fleet = await rig.coordinator()
    const shared = call(fleet, 'run_shared', { id: 'shared', steps: ['gate'] })
    await rig.seen('start', 'shared')
    expect(await call(fleet, 'run', { id: 'dedicated' })).toBe('dedicated')
    rig.open('shared')
    expect(await shared).toBe('shared')
  })
})

describe('an agent at perAgent.maxConcurrent', () => {
  test.each([
    ['has queued many', 50],
    ['keeps making', 1],
  ])('gets its turn in one pool while it %s calls to another', async (_how, callers) => {
    const pools = { first: { plugins: ['./first.ts'] }, second: { plugins: ['./second.ts'] } }
    const { fleet } = await startFleet(
      { 'first.ts': plugin(`tool('first', async () => 1)`), 'second.ts': plugin(`tool('second', async () => 2)`) },
      { config: { pools, limits: { perAgent: { maxConcurrent: 1 } } } },
    )
    await Promise.all(['first', 'second'].map((tool) => fleet.call(tool, {})))
    const agent = fleet.createAgent()
    let ahead = 0
    let isServed = false
    const flood = Array.from({ length: callers }, async () => {
      for (; !isServed && ahead < 200; ahead++) await fleet.call('first', {}, { agent })
    })
    expect(await call(fleet, 'second', {}, { agent })).toBe(2)
    isServed = true
    expect(ahead).toBeLessThan(20)
    await Promise.all(flood)
  })
})
