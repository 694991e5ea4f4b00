export interface Cancellable {
  cancel(reason: unknown): void
}

/**
 * One listener per signal, however many calls share it: Node's listener list is linear, and warns past ten. It is kept
 * on the signal, because a `WeakMap` with an entry for every call in flight slows each garbage collection.
 */
const WATCH = Symbol('toolfleet.watch')

type Watched = AbortSignal & { [WATCH]?: Watch }

class Watch {
  /** Most signals have one target, which needs no set. */
  first: Cancellable | undefined
  others: Set<Cancellable> | undefined

  get isEmpty(): boolean {
    return !this.first && !this.others?.size
  }
}

function onAbort(this: Watched): void {
  const watch = this[WATCH]!
  watch.first?.cancel(this.reason)
  for (const target of watch.others ?? []) target.cancel(this.reason)
}

export function watchAbort(signal: Watched, target: Cancellable): void {
  const watch = (signal[WATCH] ??= new Watch())
  if (watch.isEmpty) {
    signal.addEventListener('abort', onAbort)
    watch.first = target
  } else {
    ;(watch.others ??= new Set()).add(target)
  }
}

export function unwatchAbort(signal: Watched, target: Cancellable): void {
  const watch = signal[WATCH]
  if (!watch) return
  if (watch.first === target) watch.first = undefined
  else if (!watch.others?.delete(target)) return
  if (watch.isEmpty) signal.removeEventListener('abort', onAbort)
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
