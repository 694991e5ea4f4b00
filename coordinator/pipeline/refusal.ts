import type { Limits } from '../../shared/config/types.ts'
import type { ToolFailure } from '../../shared/contract/types.ts'
import { failure } from '../../shared/failures.ts'
import { scopeOf } from '../tools/scope.ts'
import type { Call } from './call.ts'

export const NOT_STARTED = "the config's plugins have not all started, so part of the policy is missing"

/** Why a call may not even be put to policy, if there is a reason. */
export function refusalOf(call: Call, limits: Limits, closing: boolean): ToolFailure | undefined {
  const { signal, timeoutMs, rootCallId = '' } = call.options
  if (typeof call.name !== 'string') return { message: `a tool's name must be a string, got ${typeof call.name}` }
  if (typeof call.callId !== 'string' || typeof rootCallId !== 'string')
    return { message: 'a call id must be a string' }
  if (signal !== undefined && typeof signal?.addEventListener !== 'function')
    return { message: 'signal must be an AbortSignal' }
  if (timeoutMs !== undefined && !(Number.isFinite(timeoutMs) && timeoutMs > 0)) {
    return { message: 'timeoutMs must be a positive finite number' }
  }
  // A copy of an agent has none of its restrictions.
  if (call.agent && !scopeOf(call.agent)) return { message: 'agent must be the very object that createAgent returned' }
  if (call.scope.disposed) return failure('ABORTED_BEFORE_DISPATCH', `agent "${call.agent?.id}" has been disposed`)
  // A tool that is finishing may still need the calls it makes.
  if (closing && !call.outer)
    return failure('ABORTED_BEFORE_DISPATCH', 'the coordinator is closed, and takes no more calls')
  if (call.depth > limits.maxNesting) {
    return failure(
      'NESTING_TOO_DEEP',
      `tools are calling tools more than limits.maxNesting (${limits.maxNesting}) levels deep`,
    )
  }
  return undefined
}
