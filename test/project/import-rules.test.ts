import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { spawnNode } from '../support/cli.ts'
import { createProject, REPOSITORY } from '../support/project.ts'

const load = (path) => `export * from '${path}'\n`

const refused = {
  'shared/a/coordinator.ts': load('../../coordinator/index.ts'),
  'shared/a/nats.ts': load('nats'),
  'shared/a/dsh.ts': load('@deepseek-ai/dsh-tools'),
  'shared/nats/worker.ts': load('../../worker/index.ts'),
  'coordinator/worker.ts': load('../worker/index.ts'),
  'coordinator/lazy.ts': `export const lazy = () => import('../worker/index.ts')\n`,
  'coordinator/nats.ts': load('nats'),
  'worker/a/b/coordinator.ts': load('../../../coordinator/index.ts'),
  'cli/commands/inner.ts': load('../../coordinator/dispatch/queue.ts'),
  'cli/api.ts': load('../api/index.ts'),
  'console/value.ts': load('../shared/ids.ts'),
}

const allowed = {
  'shared/nats/client.ts': load('nats'),
  'coordinator/a/shared.ts': load('../../shared/ids.ts'),
  'cli/commands/entries.ts': load('../../coordinator/index.ts') + load('../../worker/index.ts') + load('./worker.ts'),
  'console/type.ts': `import type { Id } from '../shared/ids.ts'\nexport type Ids = Id[]\n`,
}

test('the linter refuses every import that crosses the layout, and no other', async () => {
  const rules = readFileSync(join(REPOSITORY, '.oxlintrc.json'))
  const project = createProject({ ...refused, ...allowed, '.oxlintrc.json': rules })
  const oxlint = join(REPOSITORY, 'node_modules/oxlint/bin/oxlint')
  const { code, stdout } = await spawnNode([oxlint, '--format', 'json'], { cwd: project.directory }).exited

  const flagged = JSON.parse(stdout)
    .diagnostics.filter((diagnostic) => diagnostic.code.includes('no-restricted-imports'))
    .map((diagnostic) => diagnostic.filename)
  expect(flagged.sort()).toEqual(Object.keys(refused).sort())
  expect(code).toBe(1)
})
