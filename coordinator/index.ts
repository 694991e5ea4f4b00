export type { Agent, AgentOptions } from './agents/agent.ts'
export { type ConfigSource, type CoordinatorOptions, createCoordinator, type Fleet } from './fleet.ts'
export type { CallOptions } from './pipeline/call.ts'
export type * from './tools/events.ts'
