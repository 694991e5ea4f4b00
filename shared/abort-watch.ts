export interface Cancellable {
  cancel(reason: unknown): void
}

/** One listener per signal, however many calls share it: Node's listener list is linear, and warns past ten. */
const watchers = new WeakMap<AbortSignal, Set<Cancellable>>()

function onAbort(this: AbortSignal): void {
  for (const target of watchers.get(this) ?? []) target.cancel(this.reason)
}

export function watchAbort(signal: AbortSignal, target: Cancellable): void {
  const targets = watchers.get(signal)
  if (targets) {
    targets.add(target)
    return
  }
  watchers.set(signal, new Set<Cancellable>().add(target))
  signal.addEventListener('abort', onAbort)
}

export function unwatchAbort(signal: AbortSignal, target: Cancellable): void {
  const targets = watchers.get(signal)
  if (!targets?.delete(target) || targets.size > 0) return
  watchers.delete(signal)
  signal.removeEventListener('abort', onAbort)
}

/** An abort state whose `AbortSignal`, which costs microseconds to make, exists only once somebody asks for it. */
export class LazyAbort {
  aborted = false
  private reason: unknown
  private controller: AbortController | undefined

  get signal(): AbortSignal {
    if (!this.controller) {
      this.controller = new AbortController()
      if (this.aborted) this.controller.abort(this.reason)
    }
    return this.controller.signal
  }

  get signalIfMade(): AbortSignal | undefined {
    return this.controller?.signal
  }

  /** False if it was already aborted. */
  protected abort(reason: unknown): boolean {
    if (this.aborted) return false
    this.aborted = true
    this.reason = reason
    this.controller?.abort(reason)
    return true
  }
}
