export type { ApprovalAnswer, ApprovalQuestion } from '../coordinator/approvals/types.ts'
export type * from '../coordinator/tools/events.ts'
export { ToolRuntime, ToolRuntime as default } from '../coordinator/tools/service.ts'
export * from '../shared/contract/index.ts'
