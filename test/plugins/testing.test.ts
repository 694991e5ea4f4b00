import { pathToFileURL } from 'node:url'
import { loadPlugin, textOf, valueOf } from 'toolfleet/testing'
import { defineTool } from 'toolfleet/tools'
import { expect, test } from 'vitest'
import { onCleanup } from '../support/cleanup.ts'
import { plugin } from '../support/fleet.ts'
import { createProject } from '../support/project.ts'

async function load(...args: Parameters<typeof loadPlugin>) {
  const fleet = await loadPlugin(...args)
  onCleanup(() => fleet.close())
  return fleet
}

const greeter = {
  name: 'greeter',
  inject: ['tools', 'names'],
  apply(ctx, { greeting }) {
    ctx.tools.register(
      defineTool({
        name: 'greet',
        description: 'Greet someone.',
        parameters: { id: { type: 'integer', required: true } },
        output: { schema: { type: 'string' }, render: (_args, text) => [{ type: 'text', text: `${text}!` }] },
        execute: async ({ id }) => `${greeting}, ${ctx.names[id]}`,
      }),
    )
  },
}

test('a test can load the plugin that it imported, with a config and a stand-in for a service', async () => {
  const names = (ctx, list) => void ctx.provide('names', list)
  const fleet = await load(greeter, { config: { greeting: 'Hello' }, with: [[names, ['world']]] })
  const result = await fleet.call('greet', { id: 0 })
  expect([valueOf(result), textOf(result)]).toEqual(['Hello, world', 'Hello, world!'])

  const refused = await fleet.call('greet', {})
  expect(() => valueOf(refused)).toThrow(
    expect.objectContaining({ code: 'INVALID_ARGS', message: refused.error.message }),
  )
})

test('loading fails where start-up would', async () => {
  await expect(load(greeter)).rejects.toThrow('plugin "greeter" waits for the service "names"')
  await expect(load(greeter, { threads: true })).rejects.toThrow('give its path')
})

test.each([false, true])('with threads: %s, a file is loaded there and gets its config unchanged', async (threads) => {
  const project = createProject({ 'tools.ts': plugin(`tool('where', () => [ctx.fleet.side, config])`) }, { bare: true })
  const config = { template: `\${NOT_A_VARIABLE}` }
  const fleet = await load(pathToFileURL(project.path('tools.ts')), { threads, config })
  expect(valueOf(await fleet.call('where', {}))).toEqual([threads ? 'worker' : 'coordinator', config])
})

test('on threads, a test can see a tool that never yields being stopped', async () => {
  const project = createProject({ 'tools.ts': plugin(`tool('spin', () => { for (;;); }, { timeoutMs: 50 })`) })
  const fleet = await load(project.path('tools.ts'), { threads: { maxThreads: 1 }, limits: { graceMs: 50 } })
  expect(textOf(await fleet.call('spin', {}))).toBe('Error: tool call timed out after 50ms')
})
