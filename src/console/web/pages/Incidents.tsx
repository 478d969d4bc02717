import type { JSX } from "preact"
import { words } from "../format.js"
import { Badge, Heading, type PageProps, Table, Text, When } from "../parts.js"

export const Incidents = ({ status: { incidents } }: PageProps): JSX.Element => (
  <>
    <Heading title="Incidents">
      What was sent to your notifier. Each one is resolved by the first sweep that finds its cause gone.
    </Heading>
    <div class="card">
      <Table
        rows={incidents.toSorted((a, b) => a.severity.localeCompare(b.severity))}
        keyOf={({ id }) => id}
        empty="No incident is open."
        columns={[
          { title: "Kind", cell: ({ kind }) => <strong>{words(kind)}</strong> },
          { title: "Severity", cell: ({ severity }) => <Badge of={severity} /> },
          { title: "Opened", cell: ({ openedAt }) => <When at={openedAt} /> },
          { title: "Message", kind: "wide", cell: ({ message }) => <Text>{message}</Text> }
        ]}
      />
    </div>
  </>
)
