import fc from 'fast-check'
import { createCoordinator } from 'toolfleet'
import { beforeAll, expect, test } from 'vitest'
import { onCleanup } from '../support/cleanup.ts'
import { createProject } from '../support/project.ts'

const PLUGIN = `
import { defineTool } from 'toolfleet/tools'
export const inject = ['tools']
export function apply(ctx) {
  ctx.tools.register(defineTool({
    name: 'step',
    description: 'Returns its value, unless it is told to misbehave.',
    parameters: { value: { type: 'json', required: true }, fault: { type: 'string' } },
    output: { schema: { type: 'json' }, render: () => [] },
    async execute({ value, fault }) {
      while (fault === 'spin') {}
      if (fault === 'exit') process.reallyExit(1)
      return value
    },
  }))
}`

let fleet

beforeAll(async () => {
  const project = createProject({
    'tools.ts': PLUGIN,
    'toolfleet.yaml': { pools: { default: { plugins: ['./tools.ts'], maxThreads: 1 } }, limits: { graceMs: 20 } },
  })
  fleet = await createCoordinator(project.config)
  onCleanup(() => fleet.close())
})

const numbered = (length) => Array.from({ length }, (_, value) => value)
const step = (value) => fleet.call('step', { value })
const valuesOf = async (calls) => (await Promise.all(calls)).map((result) => result.value ?? result.error)

/** Calls stand in line on a thread only once their tool is known to be quick. */
const warmUp = () => Promise.all(numbered(3000).map(step))

test('a quick call has its result while the call behind it spins', async () => {
  await warmUp()
  const controller = new AbortController()
  const before = numbered(10).map(step)
  const spinning = fleet.call('step', { value: 0, fault: 'spin' }, { signal: controller.signal })
  const after = numbered(10).map(step)

  expect(await valuesOf(before)).toEqual(numbered(10))
  controller.abort()
  expect((await spinning).error.info.code).toMatch(/^ABORTED/)
  expect(await valuesOf(after)).toEqual(numbered(10))
})

test('a call that ends its thread loses no result of the calls around it', async () => {
  await warmUp()
  const before = numbered(10).map(step)
  const exiting = fleet.call('step', { value: 0, fault: 'exit' })
  const after = numbered(10).map(step)

  expect((await exiting).error.info.code).toBe('WORKER_LOST')
  expect(await valuesOf([...before, ...after])).toEqual([...numbered(10), ...numbered(10)])
})

test('values that travel together arrive exactly as sent', async () => {
  await warmUp()
  const unit = fc.oneof(
    fc.constantFrom('a', 'é', '数', '🙂', '\uFEFF', '\0'),
    fc.string({ unit: 'binary', maxLength: 1 }),
  )
  const strings = fc.oneof(
    fc.string({ unit }),
    fc.tuple(unit, fc.nat(5000)).map(([text, times]) => text.repeat(times)),
  )
  const values = fc.oneof(
    fc.jsonValue({ stringUnit: unit }),
    fc.array(strings, { maxLength: 40 }),
    fc.dictionary(strings, strings),
  )
  // A trip through JSON text turns -0, which is refused, into 0.
  const sent = JSON.parse(JSON.stringify(fc.sample(values, { seed: 7, numRuns: 1500 })))
  const results = await Promise.all(sent.map(step))
  expect(results.map((result) => JSON.stringify(result.value))).toEqual(sent.map((value) => JSON.stringify(value)))
})

test('long text in any script arrives exactly as sent, wherever it is in a value', async () => {
  const text = 'naïve 数据 🙂 \0\uFFFD\uFFFF'.repeat(2000)
  const values = [
    text,
    `\uFEFF${text}`,
    `${text}\uD800`,
    { list: [1, text, { text }], ascii: 'a'.repeat(5000) },
    'short',
  ]
  expect(await valuesOf(values.map(step))).toEqual(values)
})
