import { createHash } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { spawnNode } from '../support/cli.ts'
import { REPOSITORY } from '../support/project.ts'

async function runDemo(script) {
  const { code, stdout, stderr } = await spawnNode([`examples/demo/${script}`], { cwd: REPOSITORY }).exited
  expect(code, stderr).toBe(0)
  const digest = createHash('sha256')
    .update(readFileSync(join(REPOSITORY, 'examples/demo/tools.ts')))
    .digest('hex')
  expect(stdout).toMatch(new RegExp(`tools.ts +${digest.slice(0, 16)}`))
  expect(stdout).toContain("is outside the demo's folder")
  expect(stdout).toContain('"reader" sees: read_file\n')
  expect(stdout).toContain('(UNKNOWN_TOOL)')
  expect(stdout).toContain('spin: tool call aborted (ABORTED)')
  return stdout
}

test('the demo hashes files, denies a call, narrows a scope and stops a spinning tool', async () => {
  await runDemo('embedded.js')
})

test('the cluster demo does the same over a broker with two workers, and leaves no process behind', async () => {
  const stdout = await runDemo('cluster.js')
  const pids = [...stdout.matchAll(/\(pid (\d+)\)/g)].map((match) => Number(match[1]))
  expect(pids).toHaveLength(3)
  for (const pid of pids) expect(() => process.kill(pid, 0)).toThrow('ESRCH')
})
