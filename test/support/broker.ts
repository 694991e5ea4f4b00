import { startBroker as start } from '../../scripts/broker.js'
import { onCleanup } from './cleanup.ts'

export type Broker = Awaited<ReturnType<typeof start>>

/** A real nats-server on a free loopback port, for as long as the test (or, from `beforeAll`, the file) runs. */
export async function startBroker(options?: Parameters<typeof start>[0]): Promise<Broker> {
  const broker = await start(options)
  onCleanup(broker.kill)
  return broker
}
