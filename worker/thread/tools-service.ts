import { type Context, Service } from '@deepseek-ai/cordis'
import { uncheckedExecute } from '../../shared/contract/define-tool.ts'
import { describeThrown } from '../../shared/contract/errors.ts'
import type {
  ToolDefinition,
  ToolExecutionInput,
  ToolExecutionMode,
  ToolExecutionResult,
  ToolSchema,
} from '../../shared/contract/types.ts'
import { failedResult, refusedArguments } from '../../shared/failures.ts'
import { deepFreeze } from '../../shared/json/lossless.ts'
import { takePayload } from '../../shared/json/payload.ts'
import { checkDefinition, contractOf } from '../../shared/plugins/definition.ts'
import type { NestedCallRequest } from '../../shared/wire/bodies.ts'
import { traceparentWithin } from '../telemetry/thread-spans.ts'
import type { Requests } from './requests.ts'
import { currentCall } from './thread-call.ts'

export interface ThreadTool {
  name: string
  execute(this: void, args: unknown, exec: unknown): unknown
}

/** The tools that this thread's plugins have registered. */
export class ThreadRegistry {
  readonly definitions = new Map<string, ToolDefinition>()
  onChange: (() => void) | undefined
  private readonly tools = new Map<string, ThreadTool>()

  get contracts(): string[] {
    return [...this.tools.keys()]
  }

  byContract(contract: string): ThreadTool | undefined {
    return this.tools.get(contract)
  }

  add(definition: ToolDefinition): () => void {
    const { name } = definition
    if (this.definitions.has(name)) throw new Error(`tool "${name}" is already registered`)
    const contract = contractOf(definition)
    this.definitions.set(name, definition)
    // The coordinator has validated the arguments against this very contract.
    this.tools.set(contract, { name, execute: uncheckedExecute(definition) as ThreadTool['execute'] })
    this.onChange?.()
    return () => {
      this.definitions.delete(name)
      this.tools.delete(contract)
      this.onChange?.()
    }
  }
}

export const inert = (): (() => void) => () => undefined

/** `ctx.tools` in a thread. Policy belongs to the coordinator, which has loaded the same plugins. */
export class ThreadTools extends Service {
  readonly guard = inert
  readonly restrict = inert
  readonly presentAs = inert
  private readonly registry: ThreadRegistry
  private readonly requests: Requests

  constructor(ctx: Context, registry: ThreadRegistry, requests: Requests) {
    super(ctx, 'tools')
    this.registry = registry
    this.requests = requests
  }

  register(definition: ToolDefinition): () => void {
    checkDefinition(definition)
    return this.ctx.effect(() => this.registry.add(definition), 'tools.register()')
  }

  get(name: string): ToolDefinition | undefined {
    return this.registry.definitions.get(name)
  }

  schemas(): ToolSchema[] {
    return [...this.registry.definitions.values()].map(({ name, description, parameters }) =>
      structuredClone({ name, description, parameters }),
    )
  }

  /** A thread knows only its own pool's tools, so any other counts as exclusive. */
  executionMode(exec: Pick<ToolExecutionInput, 'name' | 'arguments'>): ToolExecutionMode {
    try {
      if ((this.get(exec.name)?.isConcurrencySafe?.(exec.arguments) as unknown) === true) return { kind: 'parallel' }
    } catch {
      // As in the coordinator, only an exact `true` counts.
    }
    return { kind: 'exclusive' }
  }

  /** A nested call. It goes through the coordinator's whole pipeline, under the agent of the call that makes it. */
  async execute(input: ToolExecutionInput): Promise<ToolExecutionResult> {
    try {
      const parent = currentCall.getStore()
      if (!parent) throw new Error("on a worker, tools.execute() can only be called from a tool's execute")
      const limits = parent.batch.message
      const payload = takePayload(input.arguments, limits, false)
      if (payload === 'too-large' || payload === 'too-deep') return failedResult(refusedArguments(payload, limits))
      const request: NestedCallRequest = {
        name: input.name,
        arguments: payload === 'lossy' ? undefined : payload.value,
        callId: input.callId,
        rootCallId: input.rootCallId,
        traceparent: traceparentWithin(parent),
        hasParent: input.parent !== undefined,
        aborted: input.signal?.aborted === true,
      }
      return deepFreeze(await this.requests.ask(parent, 'call', request, input.signal)) as ToolExecutionResult
    } catch (error) {
      return failedResult(describeThrown(error))
    }
  }
}
