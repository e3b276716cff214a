import signal

import pytest
from action_msgs.msg import GoalStatus
from checks import BLANK_IMAGE, assert_target_tracked, publish_until
from rclpy.action import ActionClient
from ros_harness import TIMEOUT_SECONDS, Camera, run_tracking_node, wait_for_future
from target_tracker.action import TrackTarget
from target_tracker.msg import TargetStatus

from tracking_node import Box
from tracking_node.ros.conversions import to_bbox_msg


class Goal:
    """A track_target goal that has been sent, and its feedback."""

    def __init__(self, client, box):
        self.statuses = []
        goal_future = client.send_goal_async(
            TrackTarget.Goal(bbox=to_bbox_msg(box), id="bug"),
            lambda message: self.statuses.append(message.feedback.status),
        )
        self.handle = wait_for_future(goal_future)
        self._result_future = self.handle.get_result_async()

    def wait_for_result(self):
        """Return the goal's status, and the code of its result."""
        response = wait_for_future(self._result_future)
        self.message = response.result.message
        return response.status, response.result.code


def create_action_client(node):
    client = node.network.run_on_executor(
        lambda: ActionClient(node.network.node, TrackTarget, "/tracking_node/track_target")
    )
    assert client.wait_for_server(TIMEOUT_SECONDS)
    return client


def start_goal(client, camera, scene):
    camera.publish_and_wait(scene.render_frame(0))
    goal = Goal(client, scene.get_box(0))
    publish_until(camera, scene.render_frame(0), lambda _: goal.statuses, max_frame_count=600)
    return goal


@pytest.fixture(scope="module")
def client(shared_node):
    client = create_action_client(shared_node)
    yield client
    shared_node.network.run_on_executor(client.destroy)


def test_goal_gives_feedback_and_canceling_clears_the_target(client, camera, scene):
    goal = start_goal(client, camera, scene)
    assert goal.statuses[0].id == "bug"
    assert_target_tracked(goal.statuses[0], scene.get_box(0))
    goal.handle.cancel_goal_async()
    assert goal.wait_for_result() == (GoalStatus.STATUS_CANCELED, TrackTarget.Result.OK)
    assert len(camera.publish_and_wait(scene.render_frame(1)).targets) == 0


def test_immediate_cancellation_leaves_no_target(client, camera, scene):
    camera.publish_and_wait(scene.render_frame(0))
    goal = Goal(client, scene.get_box(0))
    goal.handle.cancel_goal_async()
    assert goal.wait_for_result() == (GoalStatus.STATUS_CANCELED, TrackTarget.Result.OK)
    assert len(camera.publish_and_wait(scene.render_frame(1)).targets) == 0


def test_invalid_goal_aborts_with_the_reason(client, camera, scene):
    camera.publish_and_wait(scene.render_frame(0))
    goal = Goal(client, Box(900, 0, 50, 50))
    assert goal.wait_for_result() == (GoalStatus.STATUS_ABORTED, TrackTarget.Result.BAD_REQUEST)
    assert "outside the 640×480 image" in goal.message


def test_goal_aborts_when_its_target_is_lost_for_too_long(client, node, camera, scene):
    assert node.set_parameter("lost_timeout", 0.2).successful
    goal = start_goal(client, camera, scene)
    publish_until(camera, BLANK_IMAGE, lambda status: status.targets[0].state == TargetStatus.ENDED)
    assert goal.wait_for_result() == (GoalStatus.STATUS_ABORTED, TrackTarget.Result.TARGET_LOST)
    assert TargetStatus.LOST in [status.state for status in goal.statuses]


def test_goal_survives_a_correction_and_aborts_when_replaced(client, node, camera, scene):
    first_goal = start_goal(client, camera, scene)
    assert node.set_target(scene.get_box(0), id="bug", keep_model=True).success
    second_goal = start_goal(client, camera, scene)
    assert first_goal.wait_for_result() == (GoalStatus.STATUS_ABORTED, TrackTarget.Result.REPLACED)
    assert f"generation {second_goal.statuses[0].generation}" in first_goal.message
    assert node.clear_target("bug").success
    assert second_goal.wait_for_result() == (GoalStatus.STATUS_ABORTED, TrackTarget.Result.CLEARED)


def test_signal_aborts_a_running_goal_and_exits(network, scene):
    with run_tracking_node(network, tracker="siamrpn") as node:
        client = create_action_client(node)
        # A response that precedes the discovery of the result service's client would be lost.
        assert Goal(client, Box(0, 0, 0, 0)).wait_for_result()[0] == GoalStatus.STATUS_ABORTED
        goal = start_goal(client, Camera(network, node), scene)
        node.process.send_signal(signal.SIGTERM)
        assert goal.wait_for_result() == (GoalStatus.STATUS_ABORTED, TrackTarget.Result.NOT_ACTIVE)
        assert node.process.wait(TIMEOUT_SECONDS) == 0
        assert "Traceback" not in node.output
