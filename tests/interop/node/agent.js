// An agent on @a2a-js/sdk that asks for a colour. It prints its URL.
import { randomUUID } from "node:crypto";
import { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { UserBuilder, agentCardHandler, jsonRpcHandler, restHandler } from "@a2a-js/sdk/server/express";
import express from "express";

const binding = process.argv[2];
const textOf = (message) => message.parts[0].content.value;

const executor = {
  async execute({ taskId, contextId, task, userMessage }, bus) {
    const report = (state, message) =>
      bus.publish(
        AgentEvent.statusUpdate(
          TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status: { state, message } }),
        ),
      );
    const fresh = Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_SUBMITTED" } });
    bus.publish(AgentEvent.task(task ?? { ...fresh, history: [userMessage] }));
    if (task) {
      const parts = [{ text: `${textOf(task.history[0])} in ${textOf(userMessage)}` }];
      const update = { taskId, contextId, artifact: { artifactId: "painted", parts } };
      bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON(update)));
      report("TASK_STATE_COMPLETED");
    } else {
      const parts = [{ text: "Which colour?" }];
      report("TASK_STATE_INPUT_REQUIRED", { messageId: randomUUID(), role: "ROLE_AGENT", parts });
    }
    bus.finished();
  },
  async cancelTask() {},
};

const app = express();
const server = app.listen(0, "127.0.0.1", () => {
  const url = `http://127.0.0.1:${server.address().port}`;
  const card = AgentCard.fromJSON({
    name: "painter",
    description: "Paints things.",
    version: "1",
    supportedInterfaces: [{ url: `${url}/a2a`, protocolBinding: binding, protocolVersion: "1.0" }],
    capabilities: { streaming: true },
    defaultInputModes: ["text/plain"],
    defaultOutputModes: ["text/plain"],
    skills: [{ id: "paint", name: "paint", description: "Paints.", tags: ["test"] }],
  });
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
  const serve = binding === "JSONRPC" ? jsonRpcHandler : restHandler;
  app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }));
  app.use("/a2a", serve({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
  console.log(url);
});
