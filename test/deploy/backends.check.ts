import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync } from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { chromium } from 'playwright-core'
import { beforeAll, expect, test, vi } from 'vitest'
import { parse } from 'yaml'
import { onCleanup } from '../support/cleanup.ts'
import { runCli, spawnCli } from '../support/cli.ts'
import { REPOSITORY } from '../support/project.ts'
import { readDeployFile, startDeployment, urlIn } from './fixture.ts'

const PATIENCE = { timeout: 60_000, interval: 250 }
const getJson = async (url) => (await fetch(url)).json()

async function freeAddress() {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address()
  await once(server.close(), 'close')
  return `127.0.0.1:${port}`
}

async function startProgram(program, args, readyUrl) {
  const child = spawn(program, args, { stdio: 'ignore' })
  await once(child, 'spawn')
  const exited = once(child, 'exit')
  onCleanup(() => child.kill('SIGKILL') && exited)
  await vi.waitFor(async () => expect((await fetch(readyUrl)).ok).toBe(true), PATIENCE)
}

/** Jaeger 1.31 has no OTLP receiver, so the spans go by Zipkin's protocol. */
async function startJaeger() {
  const flags = {}
  for (const name of [
    'query.http-server',
    'query.grpc-server',
    'collector.zipkin',
    'collector.http-server',
    'collector.grpc-server',
    'admin.http',
    'http-server',
    'processor.jaeger-binary.server',
    'processor.jaeger-compact.server',
    'processor.zipkin-compact.server',
  ]) {
    flags[name] = await freeAddress()
  }
  const args = Object.entries(flags).map(
    ([name, address]) => `--${name}${name.startsWith('processor') ? '-' : '.'}host-port=${address}`,
  )
  const url = `http://${flags['query.http-server']}`
  await startProgram('jaeger-all-in-one', args, `${url}/api/services`)
  const env = {
    OTEL_TRACES_EXPORTER: 'zipkin',
    OTEL_EXPORTER_ZIPKIN_ENDPOINT: `http://${flags['collector.zipkin']}/api/v2/spans`,
    OTEL_BSP_SCHEDULE_DELAY: '100',
  }
  return { url, env }
}

let deployment
let jaeger
let urls

beforeAll(async () => {
  ;[deployment, jaeger] = await Promise.all([startDeployment(), startJaeger()])
  const start = async (args, { cwd, env }) =>
    urlIn(
      await spawnCli([...args, '--port', '0'], { cwd, env: { ...env, ...jaeger.env } }).waitForLine(
        /^(Serving|Probes).*http:/,
      ),
    )
  urls = {
    coordinator: await start(['serve'], deployment.coordinator),
    worker: await start(['worker'], deployment.worker),
  }
})

test('a runaway call is found and stopped from another process, and Jaeger shows the kill across two services', async () => {
  const { call, operator } = deployment
  const runaway = call(urls.coordinator, 'spin')
  const { callId, traceId } = await vi.waitFor(async () => {
    const [found] = JSON.parse((await runCli(['calls', '--json'], operator)).stdout).calls
    expect(found.progress).toEqual({ message: 'spinning' })
    return found
  }, PATIENCE)
  await runCli(['cancel', callId], operator)
  expect((await runaway).error.info.code).toBe('ABORTED')

  await vi.waitFor(async () => {
    const [{ spans, processes }] = (await getJson(`${jaeger.url}/api/traces/${traceId}`)).data
    const killed = spans.filter(({ logs }) => JSON.stringify(logs).includes('toolfleet.thread.killed'))
    expect(killed.map((span) => `${processes[span.processID].serviceName}: ${span.operationName}`).sort()).toEqual([
      'toolfleet-coordinator: execute_tool spin',
      'toolfleet-coordinator: send default',
      'toolfleet-worker: loop',
      'toolfleet-worker: process default',
    ])
    expect(spans.flatMap(({ warnings }) => warnings ?? [])).toEqual([])
  }, PATIENCE)

  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? '/usr/bin/chromium' })
  onCleanup(() => browser.close())
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } })
  await page.goto(`${jaeger.url}/trace/${traceId}`)
  await page.getByText('process default').first().click()
  await page.getByText('Logs').click()
  await page.getByText('toolfleet.thread.killed').first().waitFor()
  mkdirSync(join(REPOSITORY, '.cache'), { recursive: true })
  await page.screenshot({ path: join(REPOSITORY, '.cache/jaeger.png') })
})

test('Prometheus scrapes both roles, and every query of the dashboard, the alerts and the autoscaler finds series', async () => {
  const { project, call } = deployment
  const config = parse(readDeployFile('prometheus/prometheus.yml'))
  config.global = { scrape_interval: '1s', evaluation_interval: '1s' }
  config.scrape_configs = config.scrape_configs.map(({ job_name, dns_sd_configs: [{ names }] }) => ({
    job_name,
    static_configs: [{ targets: [new URL(urls[names[0]]).host] }],
  }))
  project.write({ 'prometheus.yml': config, 'alerts.yml': readDeployFile('prometheus/alerts.yml') })
  const address = await freeAddress()
  const args = [
    `--config.file=${project.path('prometheus.yml')}`,
    `--storage.tsdb.path=${project.path('series')}`,
    `--web.listen-address=${address}`,
  ]
  await startProgram('prometheus', args, `http://${address}/-/ready`)
  const query = async (text) =>
    (await getJson(`http://${address}/api/v1/query?query=${encodeURIComponent(text)}`)).data.result

  await vi.waitFor(async () => expect(await query('up == 1')).toHaveLength(2), PATIENCE)
  await call(urls.coordinator, 'die_once', { text: project.path('died') })

  const rules = parse(readDeployFile('prometheus/alerts.yml')).groups.flatMap((group) => group.rules)
  const queries = [
    ...JSON.parse(readDeployFile('grafana/dashboard.json')).panels.flatMap(({ targets }) =>
      targets.map(({ expr }) => expr.replace('$__rate_interval', '1m')),
    ),
    // A healthy fleet fires few alerts, so each is run without its threshold.
    ...rules.map(({ expr }) => expr.replace(/^absent|(>|==) [\d.]+\s*$/, '')),
    ...parse(readDeployFile('kubernetes/autoscaler.yaml')).spec.triggers.map(({ metadata }) => metadata.query),
  ]
  await vi.waitFor(async () => {
    await Promise.all(['nap', 'fail'].map((tool) => call(urls.coordinator, tool)))
    const results = await Promise.all(queries.map(query))
    expect(queries.filter((_text, index) => results[index].length === 0)).toEqual([])
    expect(await query('ALERTS{alertname="ToolfleetWorkersLost",alertstate="firing"}')).toHaveLength(1)
  }, PATIENCE)
})
