import { setTimeout as delay } from 'node:timers/promises'
import { monotonicMs } from './tools.js'

export const inject = ['tools', 'jobs']

/** A job that prints the time, at an interval that shares no beat with a poller's. */
export function apply(ctx) {
  ctx.tools.register({
    name: 'clock',
    description: 'Prints the time in the background.',
    parameters: { type: 'object', properties: { ms: { type: 'number' } } },
    output: { schema: { type: 'string' }, render: () => [] },
    execute: async ({ ms }, { agent }) =>
      ctx.jobs.start({ kind: 'clock', label: 'clock', owner: agent, run: () => tick(ms) }),
  })
}

function tick(ms) {
  let unread = ''
  const timer = setInterval(() => (unread += `${monotonicMs()}\n`), 37)
  return {
    cancel: () => clearInterval(timer),
    done: delay(ms).then(() => (clearInterval(timer), { status: 'completed' })),
    readOutput() {
      const text = unread
      unread = ''
      return text
    },
  }
}
