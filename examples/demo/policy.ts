import { resolve, sep } from 'node:path'
import type { Context } from '@deepseek-ai/cordis'
import type {} from 'toolfleet/tools'

export const name = 'demo-policy'
export const inject = ['tools']

const folder = import.meta.dirname

export function apply(ctx: Context) {
  ctx.tools.guard((exec) => {
    const path = (exec.arguments as { path?: unknown } | null)?.path
    if (typeof path !== 'string' || resolve(folder, path).startsWith(folder + sep)) return undefined
    return `${path} is outside the demo's folder`
  })
}
