import { expect, test } from 'vitest'
import { Journal } from '../../dist/worker/bridge/journal.js'
import { PoolThread } from '../../dist/worker/pool/thread.js'
import { Slots } from '../../dist/worker/bridge/slots.js'
import { onCleanup } from '../support/cleanup.ts'

test('an outcome that is fetched from the journal comes after the log lines of its call', () => {
  // The test plays the thread, to leave the line unread at the very moment of the fetch.
  let task
  const piscina = { run: (given) => new Promise(() => (task = given)) }
  const heard = []
  const thread = new PoolThread(
    { piscina, slots: new Slots(), startMs: 30_000 },
    { message: (_thread, { type }) => heard.push(type) },
  )
  onCleanup(() => task.port.close())

  task.port.postMessage({ type: 'log' })
  new Journal(task.journal).append(0, 1, 0, new Uint8Array(1))
  thread.fetchJournal()
  expect(heard).toEqual(['log', 'outcomes'])
})
