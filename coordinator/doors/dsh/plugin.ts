import type { Context } from '@deepseek-ai/cordis'
import type { ToolAgent, ToolExecutionResult, ToolRunContext } from '../../../shared/contract/types.ts'
import { checkOptions, type DshOptions } from './options.ts'

type Body = (
  exec: ToolRunContext,
  signal: AbortSignal,
  next: () => Promise<ToolExecutionResult>,
) => Promise<ToolExecutionResult>

export const name = 'toolfleet'
export const inject = ['tools']

/** `ctx` is a real DeepSeek Harness's. The fleet has a Cordis root of its own. */
export async function apply(ctx: Context, options: DshOptions = {}): Promise<void> {
  checkOptions(options)
  if (!options.offload?.length) return

  const starting = import('../../fleet.ts').then(({ createCoordinator }) => createCoordinator(options.file))
  ctx.effect(
    () => () =>
      starting.then(
        (fleet) => fleet.close(),
        () => {},
      ),
  )
  const ready = Promise.all([import('./offloader.ts'), starting]).then(
    ([{ Offloader }, fleet]) => new Offloader(ctx, fleet, options),
  )
  // In place before the fleet is, so that an early call waits for it and does not run in DSH.
  replaceBody(ctx, async (exec, signal, next) => (await ready).run(exec, signal) ?? next())
  const offloader = await ready
  ctx.on('agent/disposed' as never, (({ agent }: { agent: ToolAgent }) => offloader.forget(agent)) as never)
}

/**
 * Makes `body` the innermost `tools/execute` wrapper of every call. One that answers by itself skips those registered
 * after it, and DSH's timeout policy may be among them, so it registers again whenever the event is about to fire.
 */
function replaceBody(ctx: Context, body: Body): void {
  const callerSignals = new WeakMap<object, AbortSignal>()
  let unregister: (() => unknown) | undefined
  ctx.on(
    'internal/dispatch',
    (_mode, event, [dispatched]) => {
      if (event !== 'tools/execute') return
      callerSignals.set(dispatched, dispatched.signal)
      unregister?.()
      unregister = ctx.on('tools/execute', (exec, next) => {
        // An outer wrapper may have replaced the caller's signal, which still applies.
        const caller = callerSignals.get(exec)!
        const signal = caller === exec.signal ? caller : AbortSignal.any([caller, exec.signal])
        return body(exec as ToolRunContext, signal, next)
      })
    },
    { global: true },
  )
}
