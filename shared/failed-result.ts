import type { ToolExecutionFailure, ToolFailure } from './contract/types.ts'

/** A frozen result that says nothing but the failure. */
export function failedResult(error: ToolFailure): ToolExecutionFailure {
  if (error.info) Object.freeze(error.info)
  const content = Object.freeze([Object.freeze({ type: 'text', text: `Error: ${error.message}` })])
  return Object.freeze({ isError: true, error: Object.freeze(error), content }) as ToolExecutionFailure
}
