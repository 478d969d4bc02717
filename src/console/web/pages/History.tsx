import type { JSX } from "preact"
import { useLive } from "../client.js"
import { number, words } from "../format.js"
import { Heading, Loaded, Table, Text, When } from "../parts.js"

export const History = (): JSX.Element => (
  <>
    <Heading title="History">Who did what, here and with the commands.</Heading>
    <Loaded live={useLive("history")}>
      {(entries) => (
        <div class="card">
          <Table
            rows={entries}
            keyOf={({ action, at, targets }) => [at, action, targets].join()}
            empty="Nobody has changed anything yet."
            columns={[
              { title: "Action", cell: ({ action }) => <strong>{words(action)}</strong> },
              { title: "By", cell: ({ by }) => <Text>{by}</Text> },
              { title: "When", cell: ({ at }) => <When at={at} /> },
              {
                title: "On",
                kind: "wide",
                cell: ({ count, details, targets }) => (
                  <div>
                    <Text>
                      {targets.join(", ") +
                        (count > targets.length ? ` and ${number(count - targets.length)} more` : "")}
                    </Text>
                    {details && (
                      <code class="muted clamp">
                        <Text>{details}</Text>
                      </code>
                    )}
                  </div>
                )
              }
            ]}
          />
        </div>
      )}
    </Loaded>
  </>
)
