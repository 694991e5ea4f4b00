// Tries a call again, with a growing wait, when it did not run or its tool failed with one of the given codes.
import { setTimeout as delay } from 'node:timers/promises'
import type { Context } from '@deepseek-ai/cordis'
import type { ToolExecutionResult } from 'toolfleet/tools'

export const name = 'retry'

/** The tool never started, so another try is safe for any tool. `WORKER_LOST` is not among them: it may have run. */
const NOT_RUN = ['NO_WORKER', 'QUEUE_FULL', 'QUEUE_TIMEOUT']

export function apply(ctx: Context, { codes = [] as string[], attempts = 3, waitMs = 100 } = {}) {
  const isWorthRetrying = ({ error }: ToolExecutionResult) => [...NOT_RUN, ...codes].includes(error?.info?.code ?? '')

  ctx.on('tools/execute', async (exec, next) => {
    let result = await next()
    for (let attempt = 1; attempt < attempts && isWorthRetrying(result); attempt++) {
      // A cancel ends the wait, and next() then answers with the right code and runs nothing.
      await delay(waitMs * 2 ** (attempt - 1), undefined, { signal: exec.signal }).catch(() => undefined)
      result = await next()
    }
    return result
  })
}
