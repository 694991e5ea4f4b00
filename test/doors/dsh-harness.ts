import { Context } from '@deepseek-ai/cordis'
import { createScope } from '@deepseek-ai/dsh-scope'
import SystemPrompt from '@deepseek-ai/dsh-system-prompt'
import ToolRuntime from '@deepseek-ai/dsh-tools'
import * as toolfleet from 'toolfleet/dsh'
import { onCleanup } from '../support/cleanup.ts'

/** DSH's real tool runtime, with its own copy of the project's tools. */
export async function startDsh(project, toolsConfig = {}) {
  const ctx: any = new Context()
  onCleanup(() => ctx.fiber.dispose())
  await ctx.plugin(SystemPrompt)
  await ctx.plugin(ToolRuntime, toolsConfig)
  await ctx.plugin(await import(/* @vite-ignore */ project.path('tools.js')))
  return {
    ctx,
    offload: (config = {}) => ctx.plugin(toolfleet, { file: project.config, offload: ['default'], ...config }),
    call: (name, args = {}, more = {}) =>
      ctx.tools.execute({ callId: 'call-1', name, arguments: args, signal: new AbortController().signal, ...more }),
    async createAgent(id, cwd = project.directory) {
      const agent: any = { id, session: { id, header: { id, cwd } } }
      await ctx.plugin({ inject: ['tools'], apply: (inner) => void (agent.ctx = createScope(inner, agent).ctx) })
      return agent
    },
  }
}
