import type { JSX } from "preact"
import { Button } from "../actions.js"
import { duration, number, words } from "../format.js"
import { Badge, Card, Heading, type PageProps, Table, Text, When } from "../parts.js"
import * as Questions from "../questions.js"

export const Providers = ({ status: { budgets, holds } }: PageProps): JSX.Element => (
  <>
    <Heading title="Providers">
      What the processes on this store have learned about the services that they call.
    </Heading>
    <Card title="Holds">
      <Table
        rows={holds}
        keyOf={({ provider }) => provider}
        empty="No provider is held. Open breakers, stated waits and exhausted quotas show here when a program uses Fleet.layer."
        columns={[
          {
            title: "Provider",
            cell: ({ provider }) => (
              <span class="id">
                <Text>{provider}</Text>
              </span>
            )
          },
          { title: "Why", cell: ({ reason }) => words(reason) },
          { title: "Began", cell: ({ since }) => <When at={since} /> },
          { title: "Ends", cell: ({ until }) => <When at={until} /> },
          {
            title: "Actions",
            kind: "buttons",
            cell: ({ provider }) => <Button question={Questions.clearHold(provider)}>Clear…</Button>
          }
        ]}
      />
    </Card>
    <Card title="Error budgets">
      <Table
        rows={budgets}
        keyOf={({ dependency }) => dependency}
        empty="No error budgets. They show here when a program uses ErrorBudget.layer."
        columns={[
          {
            title: "Dependency",
            cell: ({ dependency }) => (
              <span class="id">
                <Text>{dependency}</Text>
              </span>
            )
          },
          {
            title: "State",
            cell: ({ alerts: [alert], frozen }) => (
              <span>
                <Badge of={frozen ? "Frozen" : alert ? "Burning" : "Healthy"} />
                {alert && <span class="muted"> {alert.burnRate.toFixed(1)}× over {alert.windows[0]}</span>}
              </span>
            )
          },
          {
            title: "Objective",
            cell: ({ target, windowMillis }) => `${Number((target * 100).toFixed(4))}% over ${duration(windowMillis)}`
          },
          { title: "Calls", kind: "number", cell: ({ calls }) => number(calls) },
          { title: "Failed", kind: "number", cell: ({ consumed }) => number(consumed) },
          { title: "Allowed", kind: "number", cell: ({ total }) => number(Math.floor(total)) },
          {
            title: "Budget left",
            cell: ({ remainingPercent: left }) => (
              <span class="gauge">
                <span class="track" aria-hidden="true">
                  <span class={left < 10 ? "bad" : left < 40 ? "warn" : "good"} style={{ width: `${left}%` }} />
                </span>
                {Math.round(left)}%
              </span>
            )
          }
        ]}
      />
    </Card>
  </>
)
