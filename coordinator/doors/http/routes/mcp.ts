import type { Route } from '../route.ts'

let loaded: typeof import('../../mcp/http.ts') | undefined

export const mcp: Route = {
  method: 'ALL',
  path: '/mcp',
  access: 'token',
  handle: async (exchange) => (loaded ??= await import('../../mcp/http.ts')).serveMcpRequest(exchange),
}
