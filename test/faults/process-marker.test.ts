import { spawn } from 'node:child_process'
import { expect, test } from 'vitest'
import { variableOf } from '../../dist/shared/process/proc.js'
import { onCleanup } from '../support/cleanup.ts'

function start(command, args, env) {
  const child = spawn(command, args, { env, stdio: 'ignore' })
  onCleanup(() => child.kill('SIGKILL'))
  return child.pid
}

test("a process's marker is found even while it replaces its program", async () => {
  const script = 'exec /bin/sh -c "$0" "$0"'
  const pid = start('/bin/sh', ['-c', script, script], { MARK: 'job.1.' })
  const seen = new Set()
  for (let look = 0; look < 300; look++) seen.add(await variableOf(pid, 'MARK'))
  expect([...seen]).toEqual(['job.1.'])
})

test('a process with no environment has no marker', async () => {
  expect(await variableOf(start('/bin/sleep', ['60'], {}), 'MARK')).toBeUndefined()
})
