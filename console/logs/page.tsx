import type { LogList, WithWarnings } from '../../coordinator/doors/http/types.ts'
import { pathOf } from '../data/client.ts'
import { usePolled } from '../data/hooks.ts'
import { useToolNames } from '../calls/page.tsx'
import type { Route } from '../route.ts'
import { Filter, usePause, Warnings } from '../ui/filters.tsx'
import { Empty, Page, Problem } from '../ui/layout.tsx'
import { LogTable } from './table.tsx'

const LINES = 100

export function LogsPage({ route }: { route: Route }) {
  const { tool, agent, worker } = route.query
  const { paused, button, handlers } = usePause()
  const path = pathOf('v1/logs', { tool, agent, worker, limit: LINES })
  const { data, error } = usePolled<WithWarnings<LogList>>(path, { paused })
  return (
    <Page title="Logs" actions={button}>
      <div class="row">
        <Filter route={route} name="tool" label="Tool" suggestions={useToolNames()} />
        <Filter route={route} name="agent" label="Agent" />
        <Filter route={route} name="worker" label="Worker" />
      </div>
      <Problem error={error} />
      <Warnings warnings={data?.warnings} />
      {data?.logs.length === 0 && (
        <div class="panel">
          <Empty title={tool || agent || worker ? 'No lines match' : 'Nothing has been logged'}>
            What a tool writes to <code>console</code> or <code>ctx.logger</code> appears here, newest first.
          </Empty>
        </div>
      )}
      {data && data.logs.length > 0 && (
        <div class="panel" {...handlers}>
          <LogTable lines={data.logs.toReversed()} showsCalls />
        </div>
      )}
    </Page>
  )
}
