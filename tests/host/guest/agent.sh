#!/bin/bash
# Runs the scripts that the test sends over the second serial port, since there is no network.
# A script is one line of base64. The reply is its exit code, output and errors, on one line.
exec </dev/ttyS1 >/dev/ttyS1
stty raw -echo
echo ready
while read -r script; do
    base64 -d <<<"$script" >/run/agent.script
    bash -e /run/agent.script </dev/null >/run/agent.out 2>/run/agent.err
    echo "$?,$(base64 -w0 /run/agent.out),$(base64 -w0 /run/agent.err)"
done
