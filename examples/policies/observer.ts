// Logs one line for every call, whatever became of it. It sees the result after all policy, and cannot change it.
import type { Context } from '@deepseek-ai/cordis'
import type { ToolExecutionResult } from 'toolfleet/tools'

export const name = 'observer'

const outcomeOf = ({ error }: ToolExecutionResult) => (error ? (error.info?.code ?? 'error') : 'ok')

export function apply(ctx: Context) {
  ctx.on('tools/result', (exec, result) => {
    ctx.logger.info('%s called %s: %s', exec.agent?.id ?? 'nobody', exec.name, outcomeOf(result))
  })
}
