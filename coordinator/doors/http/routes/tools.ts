import { scopeOf } from '../../../tools/scope.ts'
import type { Exchange } from '../exchange.ts'
import type { Route } from '../route.ts'
import type { Identity, Prompt, ToolDescription, ToolList } from '../types.ts'

/** The definitions' own schemas, which go straight to JSON: nothing is copied, compiled or kept. */
export function visibleTools({ fleet, agent }: Exchange): ToolDescription[] {
  return fleet.runtime.registry.visible(scopeOf(agent)!).map(({ definition }) => ({
    name: definition.name,
    description: definition.description,
    parameters: definition.parameters,
    output: definition.output.schema,
  }))
}

export const listTools: Route = {
  method: 'GET',
  path: '/v1/tools',
  access: 'token',
  summary: "List the tools that the request's agent sees",
  handle: (exchange): ToolList => ({ tools: visibleTools(exchange) }),
}

export const identity: Route = {
  method: 'GET',
  path: '/v1/me',
  access: 'token',
  summary: 'Show who the request acts as',
  handle: ({ agent, fleet, principal: { scope, operator, delegate } }): Identity => ({
    agent: agent.id,
    scope,
    operator,
    delegate,
    coordinator: fleet.id,
  }),
}

export const prompt: Route = {
  method: 'GET',
  path: '/v1/prompt',
  access: 'token',
  summary: "The system prompt that plugins have written for the request's agent",
  handle: async ({ fleet, agent }): Promise<Prompt> => ({ prompt: await fleet.prompt({ agent }) }),
}
