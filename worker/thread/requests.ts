import { unwatchAbort, watchAbort } from '../../shared/abort-watch.ts'
import type { Answer } from '../../shared/wire/bodies.ts'
import type { Outbox } from './outbox.ts'
import type { ThreadCall } from './thread-call.ts'

/** What running calls have asked of their coordinators. */
export class Requests {
  private readonly outbox: Outbox
  private readonly open = new Map<number, (answer: Answer) => void>()
  private lastRequest = 0

  constructor(outbox: Outbox) {
    this.outbox = outbox
  }

  /** `signal` tells the coordinator to cancel the request, which it then answers like any other. */
  async ask(call: ThreadCall, topic: string, data: unknown, signal?: AbortSignal): Promise<unknown> {
    if (call.ended)
      throw new Error(`the call of tool "${call.name}" has ended, so it can no longer reach the coordinator`)
    const request = ++this.lastRequest
    const cancellation = { cancel: () => call.note('cancel', request) }
    const answer = await new Promise<Answer>((resolve) => {
      this.open.set(request, resolve)
      ;(call.requests ??= new Set()).add(request)
      this.outbox.post({
        type: 'ask',
        slot: call.slot,
        ticket: call.ticket,
        request,
        topic,
        json: JSON.stringify(data),
      })
      if (signal) watchAbort(signal, cancellation)
    })
    call.requests?.delete(request)
    if (signal) unwatchAbort(signal, cancellation)
    if ('error' in answer) throw new Error(answer.error)
    return answer.value
  }

  answer(request: number, answer: Answer): void {
    this.open.get(request)?.(answer)
    this.open.delete(request)
  }

  /** No answer reaches a call that has ended. */
  abandon(call: ThreadCall): void {
    for (const request of call.requests ?? [])
      this.answer(request, { error: 'the call that made this request has ended' })
  }
}
