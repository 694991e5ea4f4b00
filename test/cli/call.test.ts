import { describe, expect, test } from 'vitest'
import { runCli, spawnCli } from '../support/cli.ts'
import { createToolsProject, toolsPlugin } from './fixture.ts'

const project = createToolsProject()
const cwd = project.directory
const toolfleet = (...args) => runCli(args, { cwd })

describe('toolfleet call', () => {
  test("prints the tool's text alone on stdout", async () => {
    expect(await toolfleet('call', 'echo', '{"text": "héllo"}')).toMatchObject({ code: 0, stdout: 'héllo\n' })
  })

  test('finds its config with -c, and gives the agent the --cwd', async () => {
    project.write({ 'sub/file': '' })
    const { stdout } = await runCli(['call', 'cwd', '-c', '../toolfleet.yaml', '--cwd', '.'], {
      cwd: project.path('sub'),
    })
    expect(stdout).toBe(`${project.path('sub')}\n`)
  })

  test('reads arguments from stdin, BOM and CRLF included, and prints a large result whole', async () => {
    const input = '\ufeff{\r\n"text": "0123456789", "times": 500000}\r\n'
    const { code, stdout } = await runCli(['call', 'echo', '-', '--json'], { cwd, input })
    expect([code, JSON.parse(stdout).value.length]).toEqual([0, 5_000_000])
  })

  test('stays quiet when its reader leaves early', async () => {
    const command = spawnCli(['call', 'echo', '{"text": "line\\n", "times": 500000}'], { cwd })
    await command.waitForLine(/^line$/)
    command.child.stdout.destroy()
    const { code, stderr } = await command.exited
    expect([code, stderr.replaceAll(/.*a plugin that logs.*\n/g, '')]).toEqual([0, ''])
  })

  test("shows a tool's control characters instead of sending them to the terminal", async () => {
    const text = '\x1b]0;title\x07\x9b2Ja\rb\tc\r\nd'
    const plain = await toolfleet('call', 'echo', JSON.stringify({ text }))
    expect(plain.stdout).toBe('\\u001b]0;title\\u0007\\u009b2Ja\\u000db\tc\r\nd\n')
    const json = await toolfleet('call', 'echo', JSON.stringify({ text }), '--json')
    expect(json.stdout).toMatch(/^[ -~]+\n$/)
    expect(JSON.parse(json.stdout).value).toBe(text)
  })

  test("exits 1 on a tool's error, and points at the line of its source only with --verbose", async () => {
    const plain = await toolfleet('call', 'fail')
    expect(plain).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('Error: it broke') })
    expect(plain.stderr).not.toContain('tools.ts')
    const line =
      toolsPlugin()
        .split('\n')
        .findIndex((text) => text.includes('it broke')) + 1
    expect((await toolfleet('call', 'fail', '--verbose')).stderr).toContain(`tools.ts:${line}:`)
  })

  test('treats a tool outside its --scope as unknown, and suggests only what is visible', async () => {
    const { code, stderr } = await toolfleet('call', 'echo', '{"text": "a"}', '--scope', 'quiet')
    expect(stderr).toContain('unknown tool "echo" (UNKNOWN_TOOL)\nKnown: version.')
    expect(code).toBe(1)
  })

  test('runs the tool in its own process with --inline', async () => {
    const command = spawnCli(['call', 'pid', '--inline'], { cwd })
    expect((await command.exited).stdout).toBe(`${command.pid}\n`)
  })

  test('cancels the call on Ctrl-C', async () => {
    const command = spawnCli(['call', 'wait', '{"until": "never"}', '--verbose', '--json'], { cwd })
    await command.waitForLine('waiting')
    command.signalGroup('SIGINT')
    const { code, stdout } = await command.exited
    expect([code, JSON.parse(stdout).error.info.code]).toEqual([1, 'ABORTED'])
  })
})

describe('toolfleet tools', () => {
  test('lists each tool with its parameters', async () => {
    expect((await toolfleet('tools')).stdout).toContain('echo(text, times?)\n    The echo tool.\n')
  })

  test("prints a scope's schemas with --json", async () => {
    const { stdout } = await toolfleet('tools', '--scope', 'quiet', '--json')
    expect(JSON.parse(stdout)).toMatchObject([{ name: 'version', parameters: { type: 'object' } }])
  })
})
