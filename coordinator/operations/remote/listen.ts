import type { Broker } from '../../../shared/nats/broker.ts'
import { OperationsBus } from '../../../shared/nats/operations.ts'
import type { Fleet } from '../../fleet.ts'
import { keepLogs } from '../log-book.ts'
import type { Hello, Question } from './messages.ts'
import type { Responder } from './responder.ts'

/** Lets operators reach `fleet` over NATS. The code that answers them loads with the first question. */
export function listenToOperators(fleet: Fleet, broker: Broker): void {
  // A few lines tell what a runaway last did, and cover the moment before a follower learns of this coordinator.
  keepLogs(fleet, 200, 256 * 1024)
  const bus = new OperationsBus(broker, fleet.id)
  let loading: Promise<Responder> | undefined
  const unlisten = bus.listen<Question>('ask', (question, from) => {
    loading ??= import('./responder.ts').then(({ Responder }) => new Responder(fleet, bus))
    loading
      .then((responder) => responder.respond(question, from))
      .catch((error: unknown) => broker.warn(`could not answer an operator: ${(error as Error).message}`))
  })
  fleet.approvals.desk.openChannel()
  const greet = () => bus.send('hello', { leaving: false } satisfies Hello)
  broker.onReconnect(greet)
  greet()
  fleet.closers.push(async () => {
    unlisten()
    ;(await loading)?.close()
    bus.send('hello', { leaving: true } satisfies Hello)
  })
}
