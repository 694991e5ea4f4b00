import {
  type CallToolResult,
  type InputRequiredResult,
  ProtocolError,
  ProtocolErrorCode,
  type Server,
  type ServerContext,
} from '@modelcontextprotocol/server'
import type { ToolExecutionResult, ToolProgress } from '../../../shared/contract/types.ts'
import type { Agent } from '../../agents/agent.ts'
import type { Fleet } from '../../fleet.ts'
import { scopeFor } from '../turns/catalog.ts'
import { type ModelCall, readModelCall, runModelCall } from '../turns/model-call.ts'
import { mcpContent } from './content.ts'
import { Elicitation } from './elicitation.ts'

/** One `tools/call` request, with the way back to the client that made it. */
export interface McpRequest {
  fleet: Fleet
  agent: Agent
  server: Server
  ctx: ServerContext
  /** Absent over HTTP, where it would let an agent's own token approve its calls. */
  elicitation: Elicitation | undefined
}

const CODE_KEY = 'toolfleet/code'
/** The protocol wants every report to be further on than the last, even one that only changes the message. */
const LEAST_PROGRESS = 0.001

/** Every call over MCP, on either transport, starts and ends here. */
export async function callTool(
  request: McpRequest,
  name: string,
  sent: unknown,
): Promise<CallToolResult | InputRequiredResult> {
  const { fleet, agent, server, ctx, elicitation } = request
  while (fleet.pipeline.pause) await fleet.pipeline.pause
  const call = readModelCall(fleet, scopeFor(fleet, agent), name, sent)
  const run = (signal: AbortSignal) =>
    runModelCall(fleet, call, { agent, signal, onProgress: progressTo(ctx), traceparent: traceparentOf(ctx) })
  const result = await (elicitation && Elicitation.isOffered(server, ctx)
    ? elicitation.converse(ctx, [name, sent], run)
    : run(ctx.mcpReq.signal))
  return 'inputRequests' in result ? result : answer(request, call, result as ToolExecutionResult)
}

function answer({ fleet, server }: McpRequest, { tool }: ModelCall, result: ToolExecutionResult): CallToolResult {
  const content = mcpContent(result.content, fleet.pipeline.limits.maxContentBytes)
  if (!result.isError) {
    const output = tool?.definition.output.schema as Record<string, unknown> | undefined
    return server.projectCallToolResult({ content, structuredContent: result.value }, output)
  }
  const code = result.error.info?.code
  if (!tool && code === 'UNKNOWN_TOOL') throw new ProtocolError(ProtocolErrorCode.InvalidParams, result.error.message)
  // No structured content: older clients would check it against the output schema.
  return { content, isError: true, ...(code !== undefined && { _meta: { [CODE_KEY]: code } }) }
}

function traceparentOf({ mcpReq }: ServerContext): string | undefined {
  const traceparent = mcpReq._meta?.traceparent
  return typeof traceparent === 'string' ? traceparent : undefined
}

function progressTo({ mcpReq }: ServerContext): ((update: ToolProgress) => void) | undefined {
  const progressToken = mcpReq._meta?.progressToken
  if (progressToken === undefined) return undefined
  let progress = -LEAST_PROGRESS
  return ({ message, current, total }) => {
    progress = Math.max(Number.isFinite(current) ? current! : 0, progress + LEAST_PROGRESS)
    const params = {
      progressToken,
      progress,
      ...(Number.isFinite(total) && { total }),
      ...(typeof message === 'string' && { message }),
    }
    // It fails only if the client has gone, which cancels the call.
    mcpReq.notify({ method: 'notifications/progress', params }).catch(() => {})
  }
}
