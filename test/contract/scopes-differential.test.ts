import fc from 'fast-check'
import { expect, test } from 'vitest'
import { onBoth } from './dsh.ts'

const NAMES = ['a', 'b', 'constructor', '__proto__']
const name = fc.constantFrom(...NAMES)
const names = fc.oneof(
  { weight: 5, arbitrary: fc.subarray(NAMES, { maxLength: 2 }) },
  { weight: 1, arbitrary: fc.constantFrom(null, ['run_code'], ['unknown']) },
)
const scope = fc.nat(20)
const step = fc.oneof(
  { weight: 3, arbitrary: fc.record({ kind: fc.constant('register'), scope, name }) },
  {
    weight: 3,
    arbitrary: fc.record({
      kind: fc.constant('restrict'),
      scope,
      filter: fc.record({ allow: names, deny: names }, { requiredKeys: [] }),
    }),
  },
  { weight: 2, arbitrary: fc.record({ kind: fc.constantFrom('guard', 'listen', 'prepend'), scope, name }) },
  { weight: 2, arbitrary: fc.record({ kind: fc.constantFrom('agent', 'dispose'), scope }) },
)

async function play({ ctx: root, createAgent }, globals, parents, steps) {
  const agents = [undefined]
  const addAgent = (parent) => agents.push(createAgent(`agent${agents.length}`, agents[parent % agents.length]))
  const log = []
  const disposers = []
  root.on('tools/change', () => log.push('change'))
  const define = (toolName, label) => ({
    name: toolName,
    description: label,
    parameters: { type: 'object' },
    output: { schema: { type: 'string' }, render: (_args, text) => [{ type: 'text', text }] },
    execute: async () => label,
  })
  for (const toolName of globals) disposers.push(root.tools.register(define(toolName, 'global')))
  for (const parent of parents) addAgent(parent)

  async function observe() {
    for (const agent of agents) {
      log.push(root.tools.schemas(agent))
      for (const toolName of NAMES) {
        const input = { callId: 'c', name: toolName, arguments: {}, agent, signal: new AbortController().signal }
        log.push(root.tools.get(toolName, agent)?.description, await root.tools.execute(input))
      }
    }
  }

  for (const [index, { kind, scope: chosen, name: toolName, filter }] of steps.entries()) {
    const ctx = agents[chosen % agents.length]?.ctx ?? root
    const tools = ctx.get('tools')
    const listen = (prepend) => {
      const listener = (exec, next) => {
        log.push(`listener ${index}`)
        return exec.name === toolName ? { kind: 'deny', reason: `listener ${index}` } : next()
      }
      return ctx.on('tools/pre-execute', listener, { prepend })
    }
    const actions = {
      register: () => tools.register(define(toolName, `step ${index}`)),
      restrict: () => tools.restrict(filter),
      guard: () => tools.guard((exec) => (exec.name === toolName ? `guard ${index}` : undefined)),
      listen: () => listen(false),
      prepend: () => listen(true),
    }
    try {
      if (kind === 'agent') addAgent(chosen)
      else if (kind === 'dispose') await disposers[chosen % disposers.length]?.()
      else disposers.push(actions[kind]())
    } catch (error) {
      log.push(`${error.name}: ${error.message}`)
    }
    if (index % 6 === 5) await observe()
  }
  await observe()
  return [...log]
}

test('any tree of scopes, with any tools, restrictions, guards and listeners, behaves as in DSH', async () => {
  const scenario = fc.tuple(
    fc.subarray(NAMES),
    fc.array(scope, { maxLength: 4 }),
    fc.array(step, { maxLength: 20, size: 'max' }),
  )
  await fc.assert(
    fc.asyncProperty(scenario, async (parts) => {
      const [ours, theirs] = await onBoth((runtime) => play(runtime, ...parts))
      expect(ours).toEqual(theirs)
    }),
    { seed: 3, numRuns: Number(process.env.RUNS ?? 80) },
  )
})
