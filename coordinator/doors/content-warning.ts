import { log } from '../../shared/log.ts'
import type { Call } from '../pipeline/call.ts'
import type { RegisteredTool } from '../tools/registered-tool.ts'

/**
 * For a door at which a model may read a result's value. A policy that rewrites only `content` hides nothing there. The
 * value cannot be held back, since honest plugins rewrite content too, so the policy's author is told, once for each tool.
 */
export function contentWarner(consequence: string): (call: Call) => void {
  const warned = new WeakSet<RegisteredTool>()
  return ({ tool }) => {
    if (!tool || warned.has(tool)) return
    warned.add(tool)
    log().warn(
      `a tools/post-execute listener replaced only the content of tool "${tool.name}", but ${consequence}; to withhold something, replace the value or block the result`,
    )
  }
}
