const TOOLS = `
import { defineTool } from 'toolfleet/tools'
export const inject = ['tools', 'approval']
const output = { schema: { type: 'string' }, render: (_args, text) => [{ type: 'text', text }] }
export function apply(ctx) {
  ctx.tools.register(defineTool({
    name: 'deploy', description: 'Deploys.', output,
    parameters: { target: { type: 'string', required: true } },
    presentCall: ({ target }) => ({ card: 'generic', title: 'Deploy to ' + target }),
    execute: async ({ target }) => 'deployed ' + target,
  }))
  ctx.tools.register(defineTool({
    name: 'escalate', description: 'Asks while it runs.', output, parameters: {},
    execute: (_args, { agent, callId, signal }) =>
      ctx.approval.request({ agent, callId, signal, toolName: 'escalate', reason: 'needs root' }),
  }))
}`

export const APPROVAL_PROJECT = (config = {}) => ({
  'tools.mjs': TOOLS,
  'toolfleet.yaml': {
    pools: { default: { plugins: ['./tools.mjs'] } },
    scopes: { careful: { requireApproval: ['deploy'] } },
    ...config,
  },
})
