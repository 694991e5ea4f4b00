import { Context } from '@deepseek-ai/cordis'
import SystemPrompt from '@deepseek-ai/dsh-system-prompt'
import ToolRuntime from '@deepseek-ai/dsh-tools'
import * as plugin from '../plugin.js'
import { startFleet } from './toolfleet.js'

/** DSH's own tool runtime, in this process. With `offload`, toolfleet's DSH plugin moves the bodies to a fleet. */
export async function start({ only, offload, codeMode, ...options }) {
  const ctx = new Context()
  await ctx.plugin(SystemPrompt)
  if (codeMode) await ctx.plugin((await import('@deepseek-ai/dsh-code-runtime-worker-thread')).default)
  await ctx.plugin(ToolRuntime, { mode: codeMode ? 'both' : 'native' })
  await ctx.plugin(plugin, { only })
  const fleet = offload && (await startFleet(options))
  if (fleet) await ctx.plugin(await import('../../dist/api/dsh.js'), { file: fleet.file, offload: ['default'] })
  const { tools } = ctx
  const { signal } = new AbortController()
  let count = 0
  return {
    call: (name, args) => tools.execute({ callId: `call-${++count}`, name, arguments: args, signal }),
    stop: () => ctx.fiber.dispose().then(fleet?.stop),
  }
}
