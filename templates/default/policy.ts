import { basename, resolve } from 'node:path'
import type { Context } from '@deepseek-ai/cordis'
import type {} from 'toolfleet/tools'

export const name = 'sample-policy'
export const inject = ['tools']

export function apply(ctx: Context) {
  // A guard sees every call before a worker does, and denies one by returning the reason.
  ctx.tools.guard((exec) => {
    const path = (exec.arguments as { path?: unknown } | null)?.path
    if (typeof path === 'string' && /^\.env(\.|$)/i.test(basename(resolve(path)))) return '.env files are off limits'
    return undefined
  })
}
