import type { JetStreamSubscription, JsMsg, NatsError, StreamAPI, StreamConfig } from 'nats'
import { COORDINATOR_HOME, type JobAddress, type JobRecord, placeOf, RETENTION_MS } from '../jobs/format.ts'
import type { JobStore, StateChange, Stored } from '../jobs/store.ts'
import type { JobStop } from '../jobs/types.ts'
import { log } from '../log.ts'
import { SetupError } from '../setup-error.ts'
import { type Broker, natsLibrary } from './broker.ts'
import { NatsJobSink } from './job-sink.ts'
import { jobInbox, jobSubject } from './subjects.ts'

const STREAM_BYTES = 1024 ** 3
const SYNC_KEY = 'state.sync'
const SYNC_WAIT_MS = 10_000
const REWATCH_MS = 250
const STREAM_NOT_FOUND = 10_059
const MESSAGE_NOT_FOUND = 10_037

const codeOf = (error: unknown) => (error as NatsError).api_error?.err_code

/** Jobs in one JetStream stream, which keeps the last message of each subject. */
export class NatsJobStore extends NatsJobSink implements JobStore {
  private readonly stream: string
  private subscription: JetStreamSubscription | undefined
  /** Counts attempts to watch, so that one that was overtaken gives way. */
  private watches = 0
  private isWatching = false
  private seen = { revision: 0, storedAt: 0 }
  private readonly waiters = new Set<() => void>()
  private stopFollowing: (() => void) | undefined

  constructor(broker: Broker, host: string) {
    super(broker, COORDINATOR_HOME, host)
    this.stream = `${broker.namespace}_jobs`
  }

  get connected(): boolean {
    return this.broker.connected && this.isWatching
  }

  async get(key: string): Promise<Stored | undefined> {
    try {
      const message = await (await this.streams()).getMessage(this.stream, { last_by_subj: this.subject(key) })
      return { json: message.string(), revision: message.seq }
    } catch (error) {
      if (codeOf(error) === MESSAGE_NOT_FOUND) return undefined
      throw new Error(`JetStream did not answer a read (${(error as Error).message})`, { cause: error })
    }
  }

  async remove(job: JobAddress): Promise<void> {
    await (await this.streams()).purge(this.stream, { filter: this.subject(`*.*.${placeOf(job)}`) })
  }

  async watch(listener: (change: StateChange) => void): Promise<void> {
    await this.subscribe(listener).catch((error: NatsError) => {
      throw new SetupError(
        error.code === '503'
          ? 'background jobs need JetStream, which this broker or account does not have; start it with "nats-server -js", or remove "jobs: true"'
          : `background jobs need the JetStream stream "${this.stream}", which could not be opened (${error.message}); check the broker's storage limits and this user's permissions`,
      )
    })
    // A restarted broker has forgotten the consumer, and perhaps the stream. The client would take many seconds to notice.
    const rewatch = () => {
      const attempt = this.watches + 1
      this.subscribe(listener).catch((error: Error) => {
        log().debug(`cannot watch jobs yet: ${error.message}`)
        setTimeout(() => attempt === this.watches && rewatch(), REWATCH_MS).unref()
      })
    }
    this.stopFollowing = this.broker.onReconnect(rewatch)
  }

  async sync(): Promise<number> {
    const revision = await this.put(SYNC_KEY, '')
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        this.waiters.delete(check)
        reject(new Error('JetStream did not deliver the state of the jobs in time'))
      }, SYNC_WAIT_MS)
      const check = () => {
        if (this.seen.revision < revision) return
        clearTimeout(timer)
        this.waiters.delete(check)
        resolve(this.seen.storedAt)
      }
      this.waiters.add(check)
      check()
    })
  }

  sendStop({ home, host }: JobRecord, stop: JobStop): void {
    this.broker.publish(`${jobInbox(this.broker.namespace, home, host)}.stop`, Buffer.from(JSON.stringify(stop)))
  }

  close(): void {
    this.watches++
    this.stopFollowing?.()
    this.subscription?.unsubscribe()
  }

  private async streams(): Promise<StreamAPI> {
    return (await this.broker.connection.jetstreamManager({ checkAPI: false })).streams
  }

  private subject(key: string): string {
    return jobSubject(this.broker.namespace, key)
  }

  private async subscribe(listener: (change: StateChange) => void): Promise<void> {
    const attempt = ++this.watches
    this.isWatching = false
    this.subscription?.unsubscribe()
    this.seen = { revision: 0, storedAt: 0 }
    await this.ensureStream()
    const prefixLength = this.subject('').length
    const options = natsLibrary().consumerOpts().orderedConsumer().bindStream(this.stream)
    options.callback((_error, message: JsMsg | null) => {
      if (!message || attempt !== this.watches) return
      this.seen = { revision: message.seq, storedAt: message.info.timestampNanos / 1e6 }
      const key = message.subject.slice(prefixLength)
      if (key !== SYNC_KEY) listener({ key, json: message.string(), ...this.seen })
      for (const check of this.waiters) check()
    })
    const subscription = await this.broker.connection.jetstream().subscribe(this.subject('state.>'), options)
    if (attempt !== this.watches) return subscription.unsubscribe()
    this.subscription = subscription
    this.isWatching = true
  }

  /** One that exists is left as it is, so that an operator can give it replicas or other limits. */
  private async ensureStream(): Promise<void> {
    try {
      await (await this.streams()).info(this.stream)
    } catch (error) {
      if (codeOf(error) !== STREAM_NOT_FOUND) throw error
      const config: Partial<StreamConfig> = {
        name: this.stream,
        subjects: [this.subject('>')],
        max_msgs_per_subject: 1,
        max_age: natsLibrary().nanos(RETENTION_MS),
        max_bytes: STREAM_BYTES,
      }
      await (await this.streams()).add(config)
    }
  }
}
