import { spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect } from 'vitest'
import { spawnNode } from './cli.ts'
import { createProject, type Files, REPOSITORY } from './project.ts'

export interface CodeBlock {
  language: string
  code: string
  /** From a first line that is only a comment with a file's name: `// tools.ts`, `# toolfleet.yaml`. */
  file?: string
  /** The `text` block that comes next, which shows what this one prints. */
  output?: string
}

/** The fenced blocks of a page, such as `docs/tools.md`. */
export function codeBlocks(page: string): CodeBlock[] {
  const fences = [...readFileSync(join(REPOSITORY, page), 'utf8').matchAll(/^```(\w*)\r?\n(.*?)^```\r?$/gms)]
  return fences.map(([, language, code], index) => ({
    language,
    code,
    file: language === 'text' ? undefined : /^(?:\/\/|#) ([\w./-]+\.\w+)\r?\n/.exec(code)?.[1],
    output: fences[index + 1]?.[1] === 'text' ? fences[index + 1][2] : undefined,
  }))
}

/** A project that holds each block of the page that names a file, and `more`. */
export function projectOf(page: string, more: Files = {}) {
  const files = codeBlocks(page).flatMap(({ file, code }) => (file ? [[file, code]] : []))
  return createProject({ 'package.json': { type: 'module' }, ...Object.fromEntries(files), ...more })
}

/** Runs each script of the page that is followed by its output, and compares. Resolves to the scripts' names. */
export async function runExamples(page: string, project = projectOf(page)): Promise<string[]> {
  const scripts = codeBlocks(page).filter(({ file, output }) => /\.m?js$/.test(file ?? '') && output !== undefined)
  for (const { file, output } of scripts) {
    const { code, stdout, stderr } = await spawnNode([file], { cwd: project.directory }).exited
    expect({ code, stdout }, `${file}: ${stderr}`).toEqual({ code: 0, stdout: output })
  }
  return scripts.map(({ file }) => file)
}

/** What strict TypeScript says about these files; nothing if they are well typed. */
export function typeErrors(files: string[]): string {
  const flags = ['--ignoreConfig', '--noEmit', '--strict', '--module', 'nodenext', '--types', 'node', '--skipLibCheck']
  const { status, stdout, stderr } = spawnSync('node_modules/.bin/tsc', [...flags, ...files], {
    cwd: REPOSITORY,
    encoding: 'utf8',
  })
  return status === 0 ? '' : `tsc exited with ${status}: ${stdout}${stderr}`
}
