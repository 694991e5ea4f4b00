import { Context } from '@deepseek-ai/cordis'
import { createScope } from '@deepseek-ai/dsh-scope'
import DshPrompt, { renderPrompt as renderInDsh } from '@deepseek-ai/dsh-system-prompt'
import fc from 'fast-check'
import { createCoordinator } from 'toolfleet'
import tools, { defineTool, renderPrompt, SystemPrompt } from 'toolfleet/tools'
import { expect, test } from 'vitest'
import { onCleanup } from '../support/cleanup.ts'

const tool = (name) =>
  defineTool({
    name,
    description: `The ${name} tool.`,
    parameters: {},
    output: { schema: { type: 'string' }, render: (_args, text) => [{ type: 'text', text }] },
    execute: async () => name,
  })

async function start() {
  const fleet = await createCoordinator()
  onCleanup(() => fleet.close())
  return fleet
}

async function outcome(action) {
  try {
    return await action()
  } catch (error) {
    return `${error.name}: ${error.message}`
  }
}

test("an agent's prompt has its own sections in place of the global ones, until it is disposed", async () => {
  const fleet = await start()
  fleet.ctx.systemPrompt.section({ name: 'tool:read', order: 100, text: 'Read before you edit.' })
  fleet.ctx.systemPrompt.section({ name: 'persona', order: 0, text: 'You work in {{cwd}}.' })
  fleet.ctx.systemPrompt.variable('cwd', ({ agent }) => agent?.session.header.cwd ?? 'no folder')
  const parent = fleet.createAgent({ cwd: '/srv' })
  parent.ctx.systemPrompt.section({ name: 'persona', order: 0, text: 'You review {{cwd}}.' })

  const agent = fleet.createAgent({ parent })
  expect(await fleet.prompt({ agent })).toBe('You review /srv.\n\nRead before you edit.')
  expect(await fleet.prompt()).toBe('You work in no folder.\n\nRead before you edit.')
  await parent.dispose()
  expect(await fleet.prompt({ agent })).toBe('You work in /srv.\n\nRead before you edit.')
})

test('an assembly lists the tools that the agent can see, in the same bytes whatever their order of registration', async () => {
  const fleet = await start()
  const dispose = fleet.ctx.tools.register(tool('b'))
  for (const name of ['a', 'hidden', 'Z']) fleet.ctx.tools.register(tool(name))
  const agent = fleet.createAgent()
  agent.ctx.tools.restrict({ deny: ['hidden'] })
  const assemble = () => fleet.ctx.systemPrompt.assemble({ scope: agent })

  const first = await assemble()
  const bytes = JSON.stringify(first)
  expect(first.tools.map(({ name }) => name)).toEqual(['Z', 'a', 'b'])
  first.tools[0].parameters.type = 'spoiled'
  dispose()
  fleet.ctx.tools.register(tool('b'))
  expect(JSON.stringify(await assemble())).toBe(bytes)
})

test('the default export of toolfleet/tools is a plugin for a bare Cordis context', async () => {
  const ctx = new Context()
  await ctx.plugin(tools)
  const plugin = await ctx.plugin({ inject: ['tools'], apply: (own) => void own.tools.register(tool('a')) })
  const call = () => ctx.tools.execute({ callId: '1', name: 'a', arguments: {}, signal: new AbortController().signal })
  expect(await call()).toMatchObject({ value: 'a' })

  await ctx.plugin(SystemPrompt)
  await expect.poll(async () => (await ctx.systemPrompt.assemble()).tools).toMatchObject([{ name: 'a' }])
  await plugin.dispose()
  expect(await call()).toMatchObject({ error: { info: { code: 'UNKNOWN_TOOL' } } })
})

test('any registrations in any scopes give the assembly, the prompt and the errors that they give in DSH', async () => {
  const text = fc.string({
    unit: fc.constantFrom('x', ' ', '$&', '{{a}}', '{{b}}', '{{', '}}', '{', 'A'),
    maxLength: 3,
  })
  const step = fc.record({
    kind: fc.constantFrom('section', 'section', 'context', 'variable', 'suppress', 'listen', 'dispose'),
    scope: fc.nat(3),
    name: fc.constantFrom('a', 'b', 'c', 'Bad'),
    order: fc.constantFrom(-1, 1, 1, 2, Number.NaN),
    complete: fc.constantFrom(false, false, false, true),
    text,
  })

  async function play(steps, root, scopes, render) {
    let changes = 0
    const disposers = [root.on('system-prompt/change', () => changes++)]
    const seen = []
    for (const { kind, scope, ...part } of steps) {
      const { ctx } = scopes[scope]
      const actions = {
        section: () => ctx.get('systemPrompt').section(part),
        context: () => ctx.get('systemPrompt').context({ ...part, text: () => part.text }),
        variable: () => ctx.get('systemPrompt').variable(part.name, () => part.text || undefined),
        suppress: () => ctx.get('systemPrompt').suppressRuntimeContext(),
        listen: () =>
          ctx.on('system-prompt/assemble', async (_assembly, _context, next) => {
            const inner = await next()
            const added = { name: part.name, text: part.text }
            return { ...inner, sections: [...inner.sections, added], contexts: [added] }
          }),
        dispose: () => disposers.splice(1, 1)[0]?.() && undefined,
      }
      seen.push(await outcome(() => void disposers.push(actions[kind]())))
    }
    for (const { key } of scopes) {
      const assemble = async () => {
        const assembly = await root.systemPrompt.assemble({ scope: key })
        return { ...assembly, sections: assembly.sections.filter(({ name }) => name !== 'deployment:persona') }
      }
      seen.push(await outcome(assemble), await outcome(async () => render(await assemble())))
    }
    return { seen, changes }
  }

  await fc.assert(
    fc.asyncProperty(fc.array(step, { maxLength: 12 }), async (steps) => {
      const dsh = new Context()
      await dsh.plugin(DshPrompt, { includeHarnessIdentity: false })
      const keys = [{}, {}, {}]
      const theirs = keys.map((key, index) => ({
        key,
        ...createScope(dsh, key, index === 1 ? { parent: keys[0] } : {}),
      }))
      const fleet = await createCoordinator()
      const parent = fleet.createAgent()
      const ours = [parent, fleet.createAgent({ parent }), fleet.createAgent()].map((key) => ({ key, ctx: key.ctx }))

      expect(await play(steps, fleet.ctx, [{ ctx: fleet.ctx }, ...ours], renderPrompt)).toEqual(
        await play(steps, dsh, [{ ctx: dsh }, ...theirs], renderInDsh),
      )
      await fleet.close()
    }),
    { seed: 10, numRuns: 200 },
  )
})
