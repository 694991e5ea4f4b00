import { isDeepStrictEqual } from 'node:util'
import type { Agent } from '../../agents/agent.ts'
import type { Fleet } from '../../fleet.ts'
import { modelTools } from '../turns/catalog.ts'

/**
 * Calls `changed` once for each burst of changes that alters what `agent` is shown, so that a client learns nothing of
 * other scopes. Returns the way to stop.
 */
export function watchToolList(fleet: Fleet, agent: Agent, changed: () => void): () => void {
  let shown = modelTools(fleet, agent)
  let pending: NodeJS.Immediate | undefined
  const compare = () => {
    pending = undefined
    // A reload announces its own end, and a coordinator that is closing has only removed its plugins.
    if (fleet.pipeline.pause || fleet.pipeline.closing) return
    const before = shown
    shown = modelTools(fleet, agent)
    if (!isDeepStrictEqual(before, shown)) changed()
  }
  const stop = fleet.ctx.on('tools/change', () => void (pending ??= setImmediate(compare)))
  return () => {
    clearImmediate(pending)
    stop()
  }
}
