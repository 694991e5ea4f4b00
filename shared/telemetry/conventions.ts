import type { Attributes } from '@opentelemetry/api'

/** The event on a span whose thread was terminated under it. */
export const KILLED_EVENT = 'toolfleet.thread.killed'

export type LinkKind = 'nats' | 'ipc'

export function messagingAttributes(link: LinkKind, operation: 'send' | 'process', pool: string): Attributes {
  return {
    'messaging.system': link,
    'messaging.operation.name': operation,
    'messaging.operation.type': operation,
    'messaging.destination.name': pool,
  }
}
