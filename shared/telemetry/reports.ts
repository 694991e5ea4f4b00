import type { Attributes, Link, SpanKind, SpanStatus } from '@opentelemetry/api'

// What a pool process tells its parent, which outlives it and has the providers. Times are epoch milliseconds.

export interface SpanEvent {
  name: string
  time: number
  attributes?: Attributes | undefined
}

interface Opening {
  /** Chosen in the thread, which passes it on to whatever the tool calls. */
  id: string
  /** A `traceparent`. */
  parent: string
  time: number
  thread: number
}

/** Each step of a span leaves its thread at once, as JSON text, because the thread may not live to take the next. */
export type SpanStep =
  /** A call starts on a thread. */
  | (Opening & { step: 'call'; tool: string; callId: string })
  /** A tool starts a span of its own. */
  | (Opening & {
      step: 'start'
      scope: { name: string; version?: string | undefined }
      name: string
      kind: SpanKind
      attributes: Attributes
    })
  | {
      step: 'end'
      id: string
      time: number
      name?: string
      status?: SpanStatus
      attributes?: Attributes
      events?: SpanEvent[]
      links?: Link[]
    }
  /** The thread is gone, and its open spans with it. */
  | { step: 'cut'; thread: number; time: number; killed: boolean; reason: string }

export interface PoolReading {
  threads: Record<'starting' | 'idle' | 'busy' | 'stopping', number>
  maxThreads: number
  calls: number
  memoryBytes: number
  loopDelaySeconds: number
}

export type PoolReport =
  /** The JSON text of a list of `SpanStep`. */
  | { type: 'spans'; steps: string }
  /** The answer to `measure`. */
  | { type: 'reading'; reading: PoolReading }
  | { type: 'thread-lost'; how: 'killed' | 'crashed' }
