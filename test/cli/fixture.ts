import { createProject } from '../support/project.ts'

export const toolsPlugin = (version = 'one') => `
import { existsSync } from 'node:fs'
import { setTimeout } from 'node:timers/promises'
import { defineTool } from 'toolfleet/tools'

export const inject = ['tools']

export function apply(ctx) {
  console.log('a plugin that logs')
  const tool = (name, execute, parameters = {}) =>
    ctx.tools.register(defineTool({
      name,
      description: 'The ' + name + ' tool.',
      parameters,
      output: { schema: { type: 'string' }, render: (_args, text) => [{ type: 'text', text }] },
      execute,
    }))

  tool('echo', async ({ text, times = 1 }) => text.repeat(times), {
    text: { type: 'string', required: true },
    times: { type: 'integer' },
  })
  tool('version', async () => '${version}')
  tool('cwd', async (_args, exec) => exec.agent.session.header.cwd)
  tool('pid', async () => String(process.pid))
  tool('fail', async () => { throw new Error('it broke') })
  tool('wait', async ({ until }, exec) => {
    exec.progress({ message: 'waiting' })
    while (!existsSync(until)) await setTimeout(10, undefined, { signal: exec.signal })
    return 'released'
  }, { until: { type: 'string', required: true } })
}
`

export function createToolsProject(config = {}) {
  return createProject({
    'tools.ts': toolsPlugin(),
    'toolfleet.yaml': {
      pools: { default: { plugins: ['./tools.ts'] } },
      scopes: { quiet: { allow: ['version'] } },
      ...config,
    },
  })
}
