import type { ApprovalDecision, ApprovalQuestion } from './types.ts'

/** More than any person will read. Past it a request is denied at once, so that they cannot pile up without bound. */
export const MAX_PENDING = 1000

interface Pending {
  question: ApprovalQuestion
  resolve(decision: ApprovalDecision): void
}

/** Where the requests that no listener answered wait for an operator. */
export class ApprovalDesk {
  /** Each is told when a request starts or stops waiting here. */
  readonly watchers = new Set<(question: ApprovalQuestion, isPending: boolean) => void>()
  private readonly pending = new Map<string, Pending>()
  private readonly channels: (() => boolean)[] = []

  /** Declares a way for operators to reach this desk. */
  openChannel(isOpen = () => true): void {
    this.channels.push(isOpen)
  }

  /** Oldest first. */
  list(): ApprovalQuestion[] {
    return [...this.pending.values()].map(({ question }) => question)
  }

  /** False if no such request is waiting: it is unknown, answered, cancelled or expired. */
  answer(id: string, outcome: 'allowed-once' | 'rejected', by: string): boolean {
    const pending = this.take(id)
    pending?.resolve({ outcome, by })
    return pending !== undefined
  }

  wait(question: ApprovalQuestion): Promise<ApprovalDecision> {
    return new Promise((resolve) => {
      const { id, signal } = question
      const isReachable = this.channels.some((isOpen) => isOpen())
      if (!isReachable || signal.aborted || this.pending.size >= MAX_PENDING || this.pending.has(id))
        return resolve({ outcome: 'unavailable' })
      this.pending.set(id, { question, resolve })
      signal.addEventListener('abort', () => this.take(id)?.resolve({ outcome: 'cancelled' }))
      for (const watcher of this.watchers) watcher(question, true)
    })
  }

  private take(id: string): Pending | undefined {
    const pending = this.pending.get(id)
    if (!pending) return undefined
    this.pending.delete(id)
    for (const watcher of this.watchers) watcher(pending.question, false)
    return pending
  }
}
