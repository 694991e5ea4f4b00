import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { onCleanup } from './cleanup.ts'

export const REPOSITORY = join(import.meta.dirname, '../..')

/** Contents by relative path. Anything but text and bytes is written as JSON, which is also YAML. */
export type Files = Record<string, string | Uint8Array | object>

export type Project = ReturnType<typeof createProject>

/**
 * A temporary folder holding `files`, in which `toolfleet` and this repository's dependencies resolve.
 * With `bare`, no package does, as after a global install.
 */
export function createProject(files: Files = {}, { bare = false } = {}) {
  const parent = realpathSync(mkdtempSync(join(tmpdir(), 'toolfleet-test-')))
  onCleanup(() => rmSync(parent, { recursive: true, force: true, maxRetries: 3 }))

  const directory = join(parent, 'links', 'project')
  mkdirSync(directory, { recursive: true })
  if (!bare) {
    // Both sit above the project, so that a test can have a node_modules of its own without writing into ours.
    symlinkSync(join(REPOSITORY, 'node_modules'), join(parent, 'node_modules'), 'junction')
    mkdirSync(join(parent, 'links/node_modules'))
    symlinkSync(REPOSITORY, join(parent, 'links/node_modules/toolfleet'), 'junction')
  }

  const path = (name: string) => join(directory, name)
  function write(more: Files) {
    for (const [name, content] of Object.entries(more)) {
      mkdirSync(dirname(path(name)), { recursive: true })
      const isRaw = typeof content === 'string' || content instanceof Uint8Array
      writeFileSync(path(name), isRaw ? content : JSON.stringify(content, null, 2))
    }
  }
  write(files)

  return {
    directory,
    /** The path of its `toolfleet.yaml`. */
    config: path('toolfleet.yaml'),
    path,
    write,
    read: (name: string) => readFileSync(path(name), 'utf8'),
  }
}
