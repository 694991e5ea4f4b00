import type { NatsError } from 'nats'
import type { JobSink } from '../jobs/store.ts'
import type { JobStop } from '../jobs/types.ts'
import { type Broker, natsLibrary } from './broker.ts'
import { jobInbox, jobSubject } from './subjects.ts'

const ACK_WAIT_MS = 2000
const WRONG_LAST_SEQUENCE = 10_071

interface Ack {
  seq: number
  error?: { err_code: number; description: string }
}

/**
 * Writes to the jobs' stream by plain requests, answered in an inbox under the host's pool. So a worker needs no right
 * to the JetStream API, with which it could read every pool's jobs.
 */
export class NatsJobSink implements JobSink {
  protected readonly broker: Broker
  private readonly inbox: string
  private lastRequest = 0

  constructor(broker: Broker, home: string, host: string) {
    this.broker = broker
    this.inbox = jobInbox(broker.namespace, home, host)
  }

  onStop(listener: (stop: JobStop) => void): void {
    this.broker.subscribe(`${this.inbox}.stop`, (message) => listener(message.json()))
  }

  async put(key: string, json: string): Promise<number> {
    return (await this.swap(key, json))!
  }

  async swap(key: string, json: string, revision?: number): Promise<number | undefined> {
    const { connection, namespace, connected } = this.broker
    if (!connected) throw new Error('the connection to NATS is down')
    const headers = revision === undefined ? undefined : natsLibrary().headers()
    headers?.set('Nats-Expected-Last-Subject-Sequence', String(revision))
    const options = { noMux: true, reply: `${this.inbox}.${++this.lastRequest}`, timeout: ACK_WAIT_MS, headers }
    const reply = await connection.request(jobSubject(namespace, key), json, options).catch((error: NatsError) => {
      throw new Error(`JetStream did not confirm a write (${error.code === '503' ? 'no stream' : error.message})`)
    })
    const { seq, error } = reply.json<Ack>()
    if (error?.err_code === WRONG_LAST_SEQUENCE) return undefined
    if (error) throw new Error(`JetStream refused a write (${error.description})`)
    return seq
  }
}
