import { resolve, sep } from 'node:path'
import type { Context } from '@deepseek-ai/cordis'
import type {} from 'toolfleet/tools'

export const name = 'coding-policy'
export const inject = ['tools']

export function apply(ctx: Context) {
  // A guard sees every call before a worker does, and denies one by returning the reason.
  // This one catches a model's slips. It confines nothing while `bash` is allowed.
  ctx.tools.guard((exec) => {
    if (exec.name !== 'write' && exec.name !== 'edit') return undefined
    const { file_path } = exec.arguments as { file_path: string }
    const path = resolve(exec.agent?.session.header.cwd ?? '.', file_path)
    return path.split(sep).includes('.git') ? 'change the repository with git, not by writing inside .git' : undefined
  })
}
