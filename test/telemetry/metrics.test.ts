import { expect, test, vi } from 'vitest'
// From the bundle, whose meters are the ones that the fleet records to.
import { startScraping } from '../../dist/chunks/scrape.js'
import { callAndCancel, samplesOf, startFleet } from './fixture.ts'

const scrape = startScraping()
const read = async () => samplesOf(await scrape())
function calls(tool, outcome, type) {
  const failure = outcome ? `,toolfleet_outcome="${outcome}",error_type="${type}"` : ''
  return `gen_ai_execute_tool_duration_count{gen_ai_tool_name="${tool}"${failure}}`
}
const OLDEST = 'toolfleet_calls_oldest_age{gen_ai_tool_name="wait"}'
const POOL = 'toolfleet_pool="default"'

test('calls are counted by tool and outcome, denials too, and invented names share one label', async () => {
  const { fleet } = await startFleet()
  fleet.ctx.tools.guard((exec) => (exec.name === 'talk' ? 'no' : undefined))
  await Promise.all(['nap', 'nap', 'fail', 'talk', 'made_up', 'dreamt_up'].map((name) => fleet.call(name, {})))

  const samples = await read()
  expect(samples).toMatchObject({
    [calls('nap')]: 2,
    [calls('fail', 'error', 'tool_error')]: 1,
    [calls('talk', 'denied', 'DENIED')]: 1,
    [calls('(unknown)', 'invalid', 'UNKNOWN_TOOL')]: 2,
  })
  expect(samples[calls('nap').replace('_count', '_sum')]).toBeGreaterThan(0.09)
  expect(Object.keys(samples).join()).not.toContain('_up')
})

test('tools that agents register cannot make labels without end', async () => {
  const { fleet } = await startFleet({}, { inline: true })
  const output = { schema: { type: 'null' }, render: () => [] }
  for (let number = 0; number < 510; number++) {
    const name = `own_${number}`
    const remove = fleet.ctx.tools.register({
      name,
      description: name,
      parameters: { type: 'object' },
      output,
      execute: () => null,
    })
    await fleet.call(name, {})
    remove()
  }
  expect((await read())[calls('(other)')]).toBe(10)
})

test('the queue, the threads, kills, restarts and lost workers are measured', async () => {
  const { fleet, project } = await startFleet({
    pools: { default: { plugins: ['./tools.js'], maxThreads: 1, env: { TOOLFLEET_LOG: 'silent' } } },
  })
  const controller = new AbortController()
  const waiting = Promise.all([1, 2, 3, 4].map(() => fleet.call('wait', {}, { signal: controller.signal })))
  await vi.waitFor(async () => {
    const samples = await read()
    expect(samples).toMatchObject({
      'toolfleet_calls_active{stage="execute"}': 4,
      [`toolfleet_pool_threads{${POOL},state="busy"}`]: 1,
      [`toolfleet_workers{${POOL},state="serving"}`]: 1,
    })
    expect(samples[OLDEST]).toBeGreaterThan(0.01)
    expect(samples[`toolfleet_queue_depth{${POOL}}`]).toBeGreaterThan(1)
    expect(samples[`toolfleet_queue_depth{${POOL}}`] + samples[`toolfleet_calls_dispatched{${POOL}}`]).toBe(4)
  }, 10_000)
  controller.abort()
  await waiting
  await callAndCancel(fleet, 'spin')
  await fleet.call('die_once', { text: project.path('died') })

  const samples = await read()
  expect(samples).toMatchObject({
    [OLDEST]: 0,
    [`toolfleet_queue_depth{${POOL}}`]: 0,
    [`toolfleet_pool_thread_kills_total{${POOL}}`]: 1,
    [`toolfleet_pool_thread_crashes_total{${POOL}}`]: 0,
    [`toolfleet_pool_restarts_total{${POOL}}`]: 1,
    [`toolfleet_workers_lost_total{${POOL}}`]: 1,
  })
  expect(samples[`toolfleet_queue_wait_count{${POOL}}`]).toBeGreaterThan(2)
  expect(samples[`toolfleet_process_memory{${POOL},toolfleet_role="pool"}`]).toBeGreaterThan(10e6)
})
