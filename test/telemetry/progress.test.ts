import { beforeAll, describe, expect, test } from 'vitest'
import { startFleet } from './fixture.ts'

describe.each([
  ['on a thread', false],
  ['in process', true],
])('exec.progress %s', (_where, inline) => {
  let fleet
  beforeAll(async () => {
    ;({ fleet } = await startFleet({}, { inline }))
  })

  test('is thinned out, and the last update comes before the result', async () => {
    const updates = []
    await fleet.call('count', {}, { onProgress: (update) => updates.push(update) })

    expect(updates.length).toBeLessThan(200)
    expect([updates[0], updates.at(-1)]).toEqual([1, 10_000].map((current) => ({ current, total: 10_000 })))
  })

  test('delivers an update that was held back while the call is still running', async () => {
    const controller = new AbortController()
    const onProgress = ({ current }) => current === 100 && controller.abort()
    expect((await fleet.call('burst', {}, { signal: controller.signal, onProgress })).isError).toBe(true)
    expect(controller.signal.aborted).toBe(true)
  })

  test('ignores malformed updates, and removes unknown fields and secrets', async () => {
    const updates = []
    const agent = fleet.createAgent({ secrets: { key: 'hunter2-key' } })
    const result = await fleet.call('misreport', {}, { agent, onProgress: (update) => updates.push(update) })

    expect(result.isError).toBe(false)
    expect(updates).toEqual([{ message: 'key [secret]' }])
  })
})
